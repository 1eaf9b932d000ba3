package limiter

import (
	"maps"
	"slices"
	"time"

	"github.com/flyball/flyball/internal/rate"
	"github.com/flyball/flyball/limiter/internal/guard"
	"github.com/flyball/flyball/limiter/internal/keys"
	"github.com/flyball/flyball/limiter/internal/queue"
	"github.com/flyball/flyball/limiter/internal/shared"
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
	return l.counts.Cost(Admitted), c.meter.Advance(&l.single, l.now)
}

// SwapUsed is Swap for a policy with no key, when the caller knows better than the Limiter what has been used.
func (l *Limiter) SwapUsed(p Params, used Used, now time.Duration) error {
	return l.swap(p, &used, now)
}

func (l *Limiter) swap(p Params, used *Used, now time.Duration) error {
	if err := p.validate(); err != nil {
		return err
	}
	p.Exceptions, p.Plans = maps.Clone(p.Exceptions), maps.Clone(p.Plans)
	next := &config{Params: p, meter: rate.NewMeter(p.Rule, p.Skew)}

	l.swaps.Lock()
	defer l.swaps.Unlock()
	l.installLocked(l.lock(now), next, used)
	table, now := l.table, l.now
	l.mu.Unlock()

	// There may be millions of keys, so they are converted with only their own locks held.
	if next.table != nil {
		table.Swap(next.rules, p.MaxKeys, now)
	} else if table != nil {
		// With no limit every key is idle, and so is forgotten.
		table.Swap(&keys.Rules{Meters: []rate.Meter{*unlimited()}, Names: []string{""}}, 0, now)
	}
	l.lock(now)
	l.queue.WakeAll()
	l.mu.Unlock()
	return nil
}

// installLocked completes next from what old has counted, and puts it in force.
func (l *Limiter) installLocked(old, next *config, used *Used) {
	switch {
	case used != nil:
		current := max(0, used.Current+l.counts.Cost(Admitted)-used.AsOf)
		l.single = next.meter.Restore(rate.Usage{Used: current, Before: used.Before, At: l.now})
	case (old.Shared == nil) != (next.Shared == nil):
		next.meter.Rescale(&l.single, &old.meter, l.now)
	default:
		next.meter.Convert(&l.single, &old.meter, l.now)
	}
	rules := []Rule{next.Rule}
	if next.MaxKeys > 0 {
		rules = next.listRules()
		if l.table == nil {
			l.table = keys.NewTable(next.rules, next.MaxKeys)
		}
		next.table, next.keysCapped = l.table, next.capsKeys()
		next.carryExceptions(old, l.now)
		next.varies = len(rules) > 1 || next.exceptions != nil
	}
	next.plain = next.exceptions == nil && len(next.Plans) == 0 && !next.Shadow && next.Shared == nil && !next.sheds(Normal)
	if next.Shared != nil {
		next.scope = l.scopeLocked(old, next, rules)
	}
	l.guard.Configure(guard.Config{Target: next.Target, Streams: next.FirstToken, Budget: next.Budget, Shadow: next.Shadow, Skew: next.Skew}, l.now)
	l.queue.Configure(queue.Config{
		Size: next.QueueSize, Timeout: next.QueueTimeout, Keyed: next.table != nil, SlotsOnly: next.RateGatesQueue,
		KeysCapped: next.keysCapped, CapsShared: next.keysCapped && next.Shared != nil,
	})
	l.batch.ReopenLocked()
	l.config.Store(next)
}

// carryExceptions builds c's exceptions, moving what each key has used in from the table or
// its old exception, and back to the table for the keys that no longer have a rate of their own.
func (c *config) carryExceptions(old *config, now time.Duration) {
	if len(c.Exceptions) > 0 {
		c.exceptions = make(map[string]*exception, len(c.Exceptions))
	}
	for key, rule := range c.Exceptions {
		e := &exception{meter: rate.NewMeter(rule, c.Skew)}
		switch before := old.exceptions[key]; {
		case !e.meter.Metered():
			e.count.under = &e.meter
		case before != nil && before.meter.Metered():
			e.count = before.count
		default:
			h := c.table.Copy(key, now)
			e.count = count{*h.Allowance, h.Meter}
		}
		e.count.hold(&e.meter, now)
		c.exceptions[key] = e
	}
	for key, e := range old.exceptions {
		if after := c.exceptions[key]; e.meter.Metered() && (after == nil || !after.meter.Metered()) {
			c.table.Put(key, e.count.allowance, e.count.under, now)
		}
	}
}

func (l *Limiter) scopeLocked(old, next *config, rules []Rule) *shared.Scope {
	c := shared.Config{Sharing: next.Shared, Rules: rules, MaxKeys: next.MaxKeys, Revisit: l.revisit}
	meters := []rate.Meter{next.meter}
	if next.table != nil {
		c.Exceptions, c.Plans = next.Exceptions, next.rules.Names[1:1+next.rules.Plans]
		meters = slices.Clone(next.rules.Meters)
	}
	if !old.meter.Unlimited() {
		for _, e := range next.exceptions {
			meters = append(meters, e.meter)
		}
		for i := range meters {
			c.Lasts = max(c.Lasts, meters[i].Lasts(l.now))
		}
	}
	return shared.NewScope(c, old.scope, l.now)
}
