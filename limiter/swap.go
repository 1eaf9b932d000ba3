package limiter

import (
	"maps"
	"time"

	"github.com/flyball/flyball/limiter/internal/guard"
)

// Swap replaces all the parameters at once, or none if they are invalid. Time so far is credited
// at the old rate, and what was used stays used, across a change of algorithm too. Requests in
// flight and in the queue keep their places.
func (l *Limiter) Swap(p Params, now time.Duration) error { return l.swap(p, nil, now) }

// Used is how much of an allowance is taken.
type Used struct {
	// Current is what a bucket owes, or a window's count. Before is a sliding window's previous count.
	Current, Before float64
	// AsOf is the cost admitted, from Usage, that these account for. Any admitted since is added.
	AsOf float64
}

// Usage returns the cost admitted so far, and how much of the allowance is taken. It is for a policy with no key.
func (l *Limiter) Usage(now time.Duration) (admitted, taken float64) {
	c := l.lock(now)
	defer l.mu.Unlock()
	return l.admittedCost(), c.rule.advance(&l.single, l.now)
}

func (l *Limiter) admittedCost() float64 {
	return float64(l.tally.counts[Admitted]) + l.tally.extra[Admitted]
}

// SwapUsed is Swap for a policy with no key, when the caller knows better than the Limiter what has been used.
func (l *Limiter) SwapUsed(p Params, used Used, now time.Duration) error {
	return l.swap(p, &used, now)
}

func (l *Limiter) swap(p Params, used *Used, now time.Duration) error {
	if err := p.validate(); err != nil {
		return err
	}
	p.Exceptions = maps.Clone(p.Exceptions)
	next := &config{Params: p, rule: compileSkewed(p.Rule, p.Skew)}

	l.swaps.Lock()
	defer l.swaps.Unlock()
	old := l.lock(now)
	from := &old.rule
	if (old.Shared == nil) != (p.Shared == nil) {
		from = from.rescale(&l.single, &next.rule, l.now)
	}
	next.rule.convert(&l.single, from, l.now)
	if used != nil {
		l.single = allowance{used: max(0, used.Current+l.admittedCost()-used.AsOf), mark: uint64(l.now)}
		if next.rule.window != 0 {
			l.single.mark = windowMark(next.rule.windowAt(l.now), used.Before)
		}
	}
	if p.MaxKeys > 0 {
		if l.table == nil {
			l.table = newTable(&next.rule, p.MaxKeys)
		}
		next.table = l.table
		next.carryExceptions(old, l.now)
	}
	if p.Shared != nil {
		next.share(old, l.now)
	}
	l.guard.Configure(guard.Config{Target: p.Target, Budget: p.Budget, Shadow: p.Shadow, Skew: p.Skew}, l.now)
	l.lease.refuseUntil.Store(0)
	l.config.Store(next)
	table, now := l.table, l.now
	l.mu.Unlock()

	if table != nil {
		to := &next.rule
		if next.table == nil {
			to = &rule{kind: unlimited} // under which every key is idle, and so is forgotten
		}
		table.swap(to, p.MaxKeys, now)
	}
	l.lock(now)
	l.queue.wakeAll()
	l.mu.Unlock()
	return nil
}

// exception is a key with a rule of its own. The Limiter's mu guards it.
type exception struct {
	rule  rule
	terms *Terms // under Sharing
	allowance
}

func (e *exception) take(req *Request, now time.Duration, v *Verdict) {
	e.rule.take(&e.allowance, Charge{Cost: req.cost(), MaxWait: req.MaxWait}, now, v)
	if v.Refused() && e.rule.perNano == 0 {
		v.Reason = Blocked
	}
}

// carryExceptions builds c's exceptions, moving what each key has used in from the table or
// its old exception, and back to the table for the keys that are no longer special.
func (c *config) carryExceptions(old *config, now time.Duration) {
	if len(c.Exceptions) > 0 {
		c.exceptions = make(map[string]*exception, len(c.Exceptions))
	}
	for key, rule := range c.Exceptions {
		e := &exception{rule: compileSkewed(rule, c.Skew)}
		if before := old.exceptions[key]; before != nil {
			e.allowance = before.allowance
			e.rule.convertKey(&e.allowance, &before.rule, now)
		} else {
			e.allowance = c.table.copyOut(key, &e.rule, now)
		}
		c.exceptions[key] = e
	}
	for key, e := range old.exceptions {
		if c.exceptions[key] == nil {
			s, a := c.table.lock(c.table.hash(key), now)
			*a = e.allowance
			s.rule.convertKey(a, &e.rule, s.now)
			s.mu.Unlock()
		}
	}
}

// convertKey is convert, except that an unused allowance stays unused, like that of a key
// which is not remembered at all.
func (r *rule) convertKey(a *allowance, from *rule, now time.Duration) {
	if from.advance(a, now) == 0 {
		*a = allowance{}
		return
	}
	r.convert(a, from, now)
}
