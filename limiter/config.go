package limiter

import (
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
	table      *keys.Table // nil when there are no keys
	exceptions map[string]*exception
	scope      *shared.Scope // nil unless the allowances are shared
	plainKeys  bool          // the table alone gives every key's verdict
}

// exception is a key with a rule of its own. The Limiter's mu guards its allowance.
type exception struct {
	meter     rate.Meter
	allowance rate.Allowance
}

func unlimited() *rate.Meter { return new(rate.NewMeter(Rule{Unlimited: true}, 0)) }

func (c *config) meterFor(key string) *rate.Meter {
	if e := c.exceptions[key]; e != nil {
		return &e.meter
	}
	return &c.meter
}

func (c *config) inTable(key string) bool {
	return c.table != nil && (c.exceptions == nil || c.exceptions[key] == nil)
}

func (c *config) holdKey(key string, now time.Duration) keys.Held {
	if c.inTable(key) {
		return c.table.Hold(key, now)
	}
	e := c.exceptions[key]
	return keys.Held{Meter: &e.meter, Allowance: &e.allowance, Now: now}
}

// slotsAt is how much of the fixed cap is open to a request at this depth. With a queue all of
// it is, since the next free slot goes to the highest rank anyway.
func (c *config) slotsAt(depth float64) int {
	if depth == 0 || c.QueueSize > 0 {
		return c.Concurrency
	}
	return c.Concurrency - rank.ReserveSlots(c.Concurrency, depth)
}
