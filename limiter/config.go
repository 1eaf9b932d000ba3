package limiter

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/flyball/flyball/internal/rate"
	"github.com/flyball/flyball/limiter/internal/keys"
	"github.com/flyball/flyball/limiter/internal/rank"
	"github.com/flyball/flyball/limiter/internal/shared"
)

// config is the part of a Limiter that a swap replaces.
type config struct {
	Params
	meter      rate.Meter
	table      *keys.Table  // nil when there are no keys
	rules      *keys.Rules  // those of the table
	pins       map[Rule]int // the index in rules of each override that has a rate
	varies     bool         // some requests have a rule other than meter
	exceptions map[string]*exception
	scope      *shared.Scope // nil unless the allowances are shared
	keysCapped bool          // some key can have a cap on its requests in flight
	plain      bool          // meter alone gives the rate's verdict on any key that has no override
}

// exception is a key with a rule of its own. The Limiter's mu guards its count.
// If that rule blocks or exempts the key, the count stays in the table.
type exception struct {
	meter rate.Meter
	count count
}

// count is a key's allowance outside the table, with the rule that it was last charged under.
type count struct {
	allowance rate.Allowance
	under     *rate.Meter
}

// hold brings the count under a rule.
func (c *count) hold(m *rate.Meter, now time.Duration) keys.Held {
	if c.under == m || m.Adopt(&c.allowance, c.under, now) {
		c.under = m
	} else {
		m = new(m.DrainingAs(c.under))
	}
	return keys.Held{Meter: m, Allowance: &c.allowance, Now: now}
}

// limit is the rule for one request, and where its key's count is kept.
type limit struct {
	meter     *rate.Meter
	rule      int        // the index in the config's rules, or shared.Exception
	exception *exception // has the count, if set
}

func unlimited() *rate.Meter { return new(rate.NewMeter(Rule{Unlimited: true}, 0)) }

func (c *config) limitOf(req *Request) limit {
	if c.varies {
		return c.choose(req)
	}
	return limit{meter: &c.meter}
}

// choose follows the same order as RuleFor.
func (c *config) choose(req *Request) limit {
	var e *exception
	if c.exceptions != nil {
		e = c.exceptions[req.Key]
	}
	if c.pins != nil {
		if rule, ok := c.Overrides.Get(req.Key); ok && rule.Rate > 0 {
			pinned := c.limitAt(c.pins[rule])
			if e != nil && e.meter.Metered() {
				pinned.exception = e
			}
			return pinned
		}
	}
	if e != nil {
		return limit{&e.meter, shared.Exception, e}
	}
	return c.limitAt(c.planIndex(req.Plan))
}

func (c *config) limitAt(rule int) limit { return limit{meter: &c.rules.Meters[rule], rule: rule} }

// planIndex is zero for a plan that is not known. With a few plans, a search is faster than a map.
func (c *config) planIndex(name string) int {
	return 1 + slices.Index(c.rules.Names[1:1+c.rules.Plans], name)
}

func (c *config) inTable(key string) bool {
	return c.table != nil && (c.exceptions == nil || c.exceptions[key] == nil)
}

// listRules sets the rules of the table, and returns them as they were given.
func (c *config) listRules() []Rule {
	list, names := []Rule{c.Rule}, []string{""}
	for _, name := range slices.Sorted(maps.Keys(c.Plans)) {
		list, names = append(list, c.Plans[name].Rule), append(names, name)
	}
	for _, rule := range c.Overrides.Values() {
		if rule.Rate > 0 && c.pins[rule] == 0 {
			if c.pins == nil {
				c.pins = map[Rule]int{}
			}
			c.pins[rule] = len(list)
			list, names = append(list, rule), append(names, fmt.Sprint(rule))
		}
	}
	c.rules = &keys.Rules{Names: names, Plans: len(c.Plans)}
	for _, rule := range list {
		c.rules.Meters = append(c.rules.Meters, rate.NewMeter(rule, c.Skew))
	}
	return list
}

// slotsAt is how much of the fixed cap is open to a request at this depth. With a queue all of
// it is, since the next free slot goes to the highest rank anyway.
func (c *config) slotsAt(depth float64) int {
	if depth == 0 || c.QueueSize > 0 {
		return c.Concurrency
	}
	return c.Concurrency - rank.ReserveSlots(c.Concurrency, depth)
}
