package shared

import (
	"strings"
	"time"

	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/internal/rate"
	"github.com/flyball/flyball/internal/verdict"
	"github.com/flyball/flyball/limiter/internal/keys"
)

const (
	// UnavailableWait is the Wait of a request that is refused only because the Ledger cannot answer.
	UnavailableWait = time.Second
	// guessedShare is for a limiter that nobody has told how many others there are.
	guessedShare = 0.1
)

// fallBack decides a request that the Ledger could not, and owes the Ledger what it admits.
//
// It enforces a share by charging more for each request. The rule stays whole, so a share of
// less than one request needs no rounding, and a change of share converts nothing.
func (s *Scope) fallBack(key string, h keys.Held, account ledger.Account, charge rate.Charge) (v verdict.Verdict) {
	share, newFor := s.standing()
	switch s.sharing.Fallback {
	case ledger.FallbackAdmit:
		s.owe(key, account, ledger.Debt{Amount: charge.Cost, Share: share})
		return verdict.Verdict{Remaining: h.Meter.Capacity()}
	case ledger.FallbackRefuse:
		return verdict.Verdict{Reason: verdict.Unavailable, Wait: UnavailableWait}
	}
	meter, scaled := h.Meter.WithAnyCost(), charge
	scaled.Cost /= share
	unused := meter.Advance(h.Allowance, h.Now) == 0
	charged := *h.Allowance
	meter.Take(&charged, scaled, h.Now, &v)
	if !v.Refused() && !s.owe(key, account, ledger.Debt{Amount: charge.Cost, Share: share, Refusable: true}) {
		return verdict.Verdict{Reason: verdict.OverRate, Wait: UnavailableWait}
	}
	*h.Allowance = charged
	if unused && newFor > 0 {
		// The others divided this allowance without counting a newcomer, or the process that it
		// replaces has had its part. So it gets this one request, and what was earned since it came.
		spent := meter.Leaving(0, max(0, h.Now-newFor))
		lower(h, meter.Left(&spent, h.Now))
		v.Remaining = min(v.Remaining, max(0, meter.Left(h.Allowance, h.Now)))
	}
	v.Remaining *= share
	return v
}

// Share is this limiter's part of the fleet. A nil Scope has all of it.
func (s *Scope) Share() float64 {
	if s == nil {
		return 1
	}
	share, _ := s.standing()
	return share
}

// standing is this limiter's part of each allowance, and its Standing.NewFor.
func (s *Scope) standing() (share float64, newFor time.Duration) {
	var known ledger.Standing
	if s.sharing.Ledger != nil {
		known = s.sharing.Ledger.Standing()
	}
	switch {
	case known.Members > 0:
		return 1 / float64(known.Members), known.NewFor
	case s.sharing.Share > 0:
		return s.sharing.Share, known.NewFor
	case s.sharing.Ledger != nil:
		return guessedShare, known.NewFor
	}
	return 1, 0
}

// owe reports whether the Ledger accepted the debt. Each payment corrects the limiter's own allowance.
func (s *Scope) owe(key string, account ledger.Account, d ledger.Debt) bool {
	if s.sharing.Ledger == nil {
		return true
	}
	kept := strings.Clone(key) // or the compiler would put every caller's key on the heap
	plan := account.Plan
	d.Paid = func(remaining float64, owed func() float64) {
		s.revisit(kept, plan, func(current *Scope, h keys.Held) {
			switch {
			case h.Overflowed():
			case owed == nil:
				lower(h, remaining)
			default:
				share, _ := current.standing()
				*h.Allowance = h.Meter.Leaving(remaining-owed()/share, h.Now)
			}
		})
	}
	return s.sharing.Ledger.Owe(account, d)
}

// lower leaves no more than this much of the allowance.
func lower(h keys.Held, remaining float64) {
	if remaining < h.Meter.Left(h.Allowance, h.Now) {
		*h.Allowance = h.Meter.Leaving(remaining, h.Now)
	}
}
