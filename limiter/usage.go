package limiter

import (
	"math"
	"time"
)

// Usage is how one allowance stands.
type Usage struct {
	// Plan is the plan in force. It is empty under the policy's own limit, an exception or an override.
	Plan string
	// LastPlan is the plan of the key's latest request, told by its rate. Of several with that rate, Plan comes first.
	LastPlan string
	// Limit is the most that the allowance holds: a window's count, or a bucket's size.
	// It is infinite if no rate applies, and zero for a key that is blocked.
	Limit float64
	// Used can be above Limit: after a downgrade, a shadow, or a cost that was settled late.
	Used float64
	// Remaining is what is left of Limit.
	Remaining float64
	// Reset is the time until the allowance is whole again, or its fixed window ends.
	Reset time.Duration
}

// UsageOf reads the allowance for a request's Key and Plan. It charges, counts and remembers nothing.
// It may wait for a Ledger, and reports false if that cannot answer.
func (l *Limiter) UsageOf(req Request, now time.Duration) (u Usage, ok bool) {
	c := l.lock(now)
	rule, plan := c.RuleFor(req.Key, req.Plan)
	counter := c.counterOf(&req)
	count := l.copyLocked(c, req.Key, counter)
	lastRate := count.under.Rate()
	h := count.hold(counter.meter, l.now)
	reading := h.Meter.Read(*h.Allowance, h.Now)
	reading.Rate = lastRate
	l.mu.Unlock()
	if c.scope != nil && counter.meter.Metered() {
		reading, ok = c.scope.Read(req.Key, counter.rule, h)
		if !ok {
			return u, false
		}
	}

	u = Usage{Plan: plan, Used: reading.Used, Reset: reading.Reset}
	switch {
	case u.Used == 0:
	case reading.Rate == rule.Rate:
		u.LastPlan = plan
	default:
		u.LastPlan = c.planAt(reading.Rate)
	}
	if rule.Unlimited {
		u.Limit = math.Inf(1)
	} else if rule.Rate > 0 {
		u.Limit = rule.Capacity()
	}
	u.Remaining = max(0, u.Limit-u.Used)
	return u, true
}

// counterOf is limitOf, except that a key which is blocked or exempt is read under a rule that keeps a count.
func (c *config) counterOf(req *Request) limit {
	own := c.limitOf(req)
	if own.meter.Metered() || c.table == nil {
		return own
	}
	if planned := c.limitAt(c.planIndex(req.Plan)); planned.meter.Metered() {
		return planned
	}
	for i := range 1 + c.rules.Plans {
		if other := c.limitAt(i); other.meter.Metered() {
			return other
		}
	}
	return own
}

// planAt names the first plan with this rate, unless that is the policy's own.
func (c *config) planAt(perSecond float64) string {
	for i := 0; c.rules != nil && i <= c.rules.Plans; i++ {
		if c.rules.Meters[i].Rate() == perSecond {
			return c.rules.Names[i]
		}
	}
	return ""
}

// recordShadowed charges a quota for a request that went ahead only because of shadow mode, so that
// the count is what was really used. Other rules are left alone: their debt would outlast the shadow,
// and have it report refusals that enforcing would not have made.
func (l *Limiter) recordShadowed(req *Request, v *Verdict, now time.Duration) {
	c := l.lock(now)
	defer l.mu.Unlock()
	if m := c.limitOf(req).meter; m.Fixed() && m.Metered() && (c.table != nil || c.Rule.Calendar()) && ValidAmount(req.cost()) {
		l.adjustLocked(c, req, req.cost())
		v.Recorded = true
	}
}
