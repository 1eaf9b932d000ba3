package ledger

import (
	"crypto/sha256"
	"sync/atomic"
	"time"

	"github.com/flyball/flyball/internal/rate"
	"github.com/flyball/flyball/internal/verdict"
)

// Sharing makes each allowance one that many Limiters draw on, through a Ledger.
type Sharing struct {
	// Ledger may be nil, and Fallback then decides every request.
	Ledger   Ledger
	Fallback Fallback
	// FallbackShare gives this Limiter an equal part of each allowance among the Ledger's members.
	// Share, up to 1, is its part until the Ledger has counted them. Zero means that it is not known.
	Share float64
	// Shards, above 1, splits each allowance into that many parts, which can be kept apart.
	Shards int
}

// Fallback says what happens while a Ledger cannot answer. The empty value is FallbackShare.
type Fallback string

// The fallbacks.
const (
	FallbackShare  Fallback = "share"  // enforce this Limiter's part of the allowance
	FallbackAdmit  Fallback = "admit"  // admit whatever the rate
	FallbackRefuse Fallback = "refuse" // refuse as Unavailable
)

// Ledger keeps allowances outside the Limiter. It must be safe for concurrent use.
type Ledger interface {
	// Take decides a request, or reports that it cannot. It may wait briefly: no lock is held.
	Take(Account, rate.Charge) (v verdict.Verdict, ok bool)
	// Read tells how an allowance stands, or reports that it cannot. It changes nothing, and may wait as Take does.
	Read(Account) (r rate.Reading, ok bool)
	// Adjust adds to what is used, or takes from it, or reports that it cannot. It must not wait.
	Adjust(a Account, delta float64) (ok bool)
	// Owe notes what was used while Take or Adjust could not answer, to be charged once when they
	// can. It reports false if it refuses the debt. It must not wait.
	Owe(Account, Debt) (ok bool)
	// Standing must not wait.
	Standing() Standing
}

// Debt is a change to what a Limiter owes its Ledger.
type Debt struct {
	// Amount is negative for a refund.
	Amount float64
	// Share is the Limiter's part of the allowance.
	Share float64
	// Refusable is set if the request is yet to be admitted, so that the Ledger may turn it away.
	Refusable bool
	// Paid is told what was left after each payment. Call it with no lock held, and not from Owe.
	// It calls owed, while nothing more can be admitted, for what has been used since. If remaining
	// is only an upper estimate, owed is nil.
	Paid func(remaining float64, owed func() float64)
}

// Standing is a Limiter's place among those that use a Ledger.
type Standing struct {
	// Members is how many there were when they were last counted, or zero if they never were.
	Members int
	// NewFor is how long ago this one came, or zero once the others have all counted it.
	NewFor time.Duration
}

// KeyHash stands for a key outside the Limiter, since keys may be secrets.
// It is zero for the one allowance of a Limiter without keys.
type KeyHash [16]byte

// HashKey is the first half of the key's SHA-256.
func HashKey(key string) KeyHash {
	sum := sha256.Sum256([]byte(key))
	return KeyHash(sum[:len(KeyHash{})])
}

// Account names an allowance in a Ledger.
type Account struct {
	Key KeyHash
	*Terms
	// Age is how long the Rule has been in force.
	Age time.Duration
	// OneCount says that the key may have been under another rule, such as a plan's, and is to keep
	// what it has used: see rate.Meter.Adopt. Otherwise another rule is an edit, and it keeps what was left.
	OneCount bool
	// Carried is the fraction of the allowance that was used before it came to the Ledger.
	// It counts only if the Ledger has no record of its own.
	Carried float64
	// CarryFor is how much longer Carried will be given. It follows the Ledger's verdicts
	// meanwhile, so it is right only for a key that has had none.
	CarryFor time.Duration
}

// Terms are what many Accounts have in common. They never change.
type Terms struct {
	// Rule has a rate above zero.
	Rule   rate.Rule
	Shards int
	// Plan is the plan whose rule it is, if any.
	Plan string
	// MaxKeys caps what the Ledger keeps in this process. It is zero when there are no keys.
	MaxKeys int
	// Derived is for the Ledger to keep what it has worked out from the rest.
	Derived atomic.Value
}
