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
	Sharing *ledger.Sharing
	// Rules are the policy's own, then one for each of Plans, and then any that are for single keys.
	Rules      []rate.Rule
	Plans      []string
	Exceptions map[string]rate.Rule
	MaxKeys    int
	// Lasts is the longest that any of the allowances takes to be whole again, or zero if the limiter
	// has counted nothing so far. For that long, the Ledger is told what was used before it took over.
	Lasts time.Duration
	// Revisit takes the limiter's lock and calls f with a key's allowance, if that is still shared.
	Revisit func(key, plan string, f func(*Scope, keys.Held))
}

// Exception stands in place of an index in Config.Rules, for the rule in Config.Exceptions.
const Exception = -1

// Scope is a Config in force. It never changes.
type Scope struct {
	sharing    *ledger.Sharing
	revisit    func(string, string, func(*Scope, keys.Held))
	rules      []*terms
	exceptions map[string]*terms
	carryUntil time.Duration
	// Until switchesEnd, a key that is under the policy's own rule may have come from another.
	switchesEnd time.Duration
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
	for i, rule := range c.Rules {
		var before *terms
		if i < len(old.rules) {
			before = old.rules[i]
		}
		s.rules = append(s.rules, follow(before, rule))
	}
	for i, name := range c.Plans {
		s.rules[1+i].Plan = name
	}
	for key, rule := range c.Exceptions {
		s.exceptions[key] = follow(old.exceptions[key], rule)
	}
	s.switchesEnd = s.endOfSwitches(old, now)
	return s
}

// endOfSwitches is how long the Ledger may hold a count under a rule that was for single keys, and is gone.
func (s *Scope) endOfSwitches(old *Scope, now time.Duration) time.Duration {
	end := old.switchesEnd
	outlast := func(t *terms) {
		meter := rate.NewMeter(t.Rule, 0)
		end = max(end, now+meter.Lasts(now))
	}
	for i := 1; i < len(old.rules); i++ {
		outlast(old.rules[i])
	}
	for key, t := range old.exceptions {
		if next := s.exceptions[key]; next == nil || next.Rule != t.Rule {
			outlast(t)
		}
	}
	return end
}

// Account names a key's allowance under one of the rules. If it has a CarryFor, pass it to Carry.
func (s *Scope) Account(key string, rule int, now time.Duration) ledger.Account {
	var t *terms
	if rule == Exception {
		t = s.exceptions[key]
	} else {
		t = s.rules[rule]
	}
	a := ledger.Account{Terms: &t.Terms, Age: max(0, now-t.since), CarryFor: max(0, s.carryUntil-now)}
	a.OneCount = rule != 0 || len(s.rules) > 1 || now < s.switchesEnd
	if t.MaxKeys > 0 {
		a.Key = ledger.HashKey(key)
	}
	return a
}

// Carry adds to an Account what the limiter's own allowance has used.
func Carry(a *ledger.Account, h keys.Held) {
	if h.Meter.Capacity() > 0 && !h.Overflowed() {
		a.Carried = h.Meter.Advance(h.Allowance, h.Now) / h.Meter.Capacity()
	}
	if !a.OneCount { // the excess is then a fallback's, which charges more than it admits
		a.Carried = min(1, a.Carried)
	}
}

// Read asks the Ledger how a key's allowance stands, so call it with no lock held.
// own is a copy of the limiter's, which is all that there is without a Ledger.
func (s *Scope) Read(key string, rule int, own keys.Held) (rate.Reading, bool) {
	if s.sharing.Ledger == nil {
		return own.Meter.Read(*own.Allowance, own.Now), true
	}
	a := s.Account(key, rule, own.Now)
	if a.CarryFor > 0 {
		Carry(&a, own)
	}
	return s.sharing.Ledger.Read(a)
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
	case q.account.OneCount && q.answer.Refused() && q.answer.Remaining == 0:
		lower(h, 0) // it may have used far more, on a larger plan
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
