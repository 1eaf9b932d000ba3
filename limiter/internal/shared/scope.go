package shared

import (
	"time"

	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/internal/rate"
	"github.com/flyball/flyball/internal/verdict"
	"github.com/flyball/flyball/limiter/internal/keys"
)

// Config is what a limiter shares, and with whom.
type Config struct {
	Sharing    *ledger.Sharing
	Rule       rate.Rule
	Exceptions map[string]rate.Rule
	MaxKeys    int
	// Lasts is the longest that any of the allowances takes to be whole again, or zero if the limiter
	// has counted nothing so far. For that long, the Ledger is told what was used before it took over.
	Lasts time.Duration
	// Revisit takes the limiter's lock and calls f with a key's allowance, if that is still shared.
	Revisit func(key string, f func(*Scope, keys.Held))
}

// Scope is a Config in force. It never changes.
type Scope struct {
	sharing    *ledger.Sharing
	revisit    func(string, func(*Scope, keys.Held))
	usual      *terms
	exceptions map[string]*terms
	carryUntil time.Duration
}

type terms struct {
	ledger.Terms
	since time.Duration // when the rule came into force
}

// NewScope returns the Scope that follows old, which may be nil.
func NewScope(c Config, old *Scope, now time.Duration) *Scope {
	s := &Scope{sharing: c.Sharing, revisit: c.Revisit, exceptions: map[string]*terms{}, carryUntil: now + c.Lasts}
	if old == nil {
		old = &Scope{}
	} else if old.sharing.Shards == c.Sharing.Shards {
		s.carryUntil = old.carryUntil // the Ledger's records still hold
	}
	follow := func(before *terms, rule rate.Rule) *terms {
		t := &terms{ledger.Terms{Rule: rule, Shards: c.Sharing.Shards, MaxKeys: c.MaxKeys}, now}
		if before != nil && before.Rule == rule {
			t.since = before.since
		}
		return t
	}
	s.usual = follow(old.usual, c.Rule)
	for key, rule := range c.Exceptions {
		s.exceptions[key] = follow(old.termsFor(key), rule)
	}
	return s
}

func (s *Scope) termsFor(key string) *terms {
	if t := s.exceptions[key]; t != nil {
		return t
	}
	return s.usual
}

// Account names a key's allowance to the Ledger. If it has a CarryFor, pass it to Carry.
func (s *Scope) Account(key string, now time.Duration) ledger.Account {
	t := s.termsFor(key)
	a := ledger.Account{Terms: &t.Terms, Age: max(0, now-t.since), CarryFor: max(0, s.carryUntil-now)}
	if t.MaxKeys > 0 {
		a.Key = ledger.HashKey(key)
	}
	return a
}

// Carry adds to an Account what the limiter's own allowance has used.
func Carry(a *ledger.Account, h keys.Held) {
	if h.Meter.Capacity() > 0 && !h.Overflowed() {
		a.Carried = min(1, h.Meter.Advance(h.Allowance, h.Now)/h.Meter.Capacity())
	}
}

// Question is a charge on its way to the Ledger and back.
type Question struct {
	scope    *Scope
	account  ledger.Account
	charge   rate.Charge
	answer   verdict.Verdict
	answered bool
}

// Pose sets q to a new Question.
func (s *Scope) Pose(q *Question, a ledger.Account, c rate.Charge) {
	q.scope, q.account, q.charge = s, a, c
}

// Ask may wait for the Ledger, so call it with no lock held. It reports whether the Ledger answered.
func (q *Question) Ask() bool {
	if l := q.scope.sharing.Ledger; l != nil {
		q.answer, q.answered = l.Take(q.account, q.charge)
	}
	return q.answered
}

// Conclude returns the Ledger's verdict, or else the fallback's, and brings the limiter's own
// allowance for the key into line with it.
func (q *Question) Conclude(key string, h keys.Held) verdict.Verdict {
	switch {
	case !q.answered:
		return q.scope.fallBack(key, h, q.account, q.charge)
	case h.Overflowed():
		h.DiscountOverflow()
	case q.answer.Reason != verdict.BadCost:
		*h.Allowance = h.Meter.Leaving(q.answer.Remaining, h.Now)
	}
	return q.answer
}

// Adjust tells the Ledger of a change in a request's cost, without waiting.
// It returns the change to make to the limiter's own allowance.
func (s *Scope) Adjust(key string, a ledger.Account, delta float64) float64 {
	if l := s.sharing.Ledger; l != nil && l.Adjust(a, delta) {
		return delta
	}
	share, _ := s.standing()
	s.owe(key, a, ledger.Debt{Amount: delta, Share: share})
	return delta / share
}
