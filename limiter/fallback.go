package limiter

import (
	"math"
	"strings"
	"time"
)

const (
	// unavailableWait is the Wait of a request that is refused only because the Ledger cannot answer.
	unavailableWait = time.Second
	// guessedShare is for a Limiter that nobody has told how many others there are.
	guessedShare = 0.1
)

// fallBack decides a request that the Ledger could not, and owes the Ledger what it admits.
//
// It enforces a share by charging more for each request. The rule stays whole, so a share of
// less than one request needs no rounding, and a change of share converts nothing.
func (l *Limiter) fallBack(s *Sharing, o *opened, key string, account Account, ask Charge) (v Verdict) {
	share, newFor := s.standing()
	switch s.Fallback {
	case FallbackAdmit:
		l.owe(s, key, account, Debt{Amount: ask.Cost, Share: share})
		return Verdict{Remaining: o.rule.capacity}
	case FallbackRefuse:
		return Verdict{Reason: Unavailable, Wait: unavailableWait}
	}
	rule, scaled := *o.rule, ask
	rule.maxCost = math.Inf(1)
	scaled.Cost /= share
	unheardOf := rule.advance(o.allowance, o.now) == 0
	charged := *o.allowance
	rule.take(&charged, scaled, o.now, &v)
	if !v.Refused() && !l.owe(s, key, account, Debt{Amount: ask.Cost, Share: share, Refusable: true}) {
		return Verdict{Reason: OverRate, Wait: unavailableWait}
	}
	*o.allowance = charged
	if unheardOf && newFor > 0 {
		// The others divided this allowance without counting a newcomer, or the process that it
		// replaces has had its part. So it gets this one request, and what was earned since it came.
		var spent allowance
		rule.mirror(&spent, 0, max(0, o.now-newFor))
		o.lower(rule.capacity - rule.advance(&spent, o.now))
		v.Remaining = min(v.Remaining, max(0, rule.capacity-rule.advance(o.allowance, o.now)))
	}
	v.Remaining *= share
	return v
}

// standing is this Limiter's part of each allowance, and its Standing.NewFor.
func (s *Sharing) standing() (share float64, newFor time.Duration) {
	known := Standing{}
	if s.Ledger != nil {
		known = s.Ledger.Standing()
	}
	switch {
	case known.Members > 0:
		return 1 / float64(known.Members), known.NewFor
	case s.Share > 0:
		return s.Share, known.NewFor
	case s.Ledger != nil:
		return guessedShare, known.NewFor
	}
	return 1, 0
}

// owe reports whether the Ledger accepted the debt.
func (l *Limiter) owe(s *Sharing, key string, account Account, d Debt) bool {
	if s.Ledger == nil {
		return true
	}
	kept := strings.Clone(key) // or every caller's key would have to live on the heap
	d.Paid = func(remaining float64, owed func() float64) {
		c := l.lock(0)
		defer l.mu.Unlock()
		if c.Shared == nil || !c.ruleFor(kept).metered() {
			return
		}
		o := l.open(c, kept, l.now)
		defer o.close()
		switch {
		case o.overflowed():
		case owed == nil:
			o.lower(remaining)
		default:
			share, _ := c.Shared.standing()
			o.rule.mirror(o.allowance, remaining-owed()/share, o.now)
		}
	}
	return s.Ledger.Owe(account, d)
}

// lower leaves no more than this much of the allowance.
func (o *opened) lower(remaining float64) {
	if remaining < o.rule.capacity-o.rule.advance(o.allowance, o.now) {
		o.rule.mirror(o.allowance, remaining, o.now)
	}
}
