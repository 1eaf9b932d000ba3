package policy

import (
	"cmp"
	"fmt"
	"net/netip"
	"time"

	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/limiter"
)

// Policy is one named limit, as the policy file gives it. docs/policies.md describes each field.
// Zero values mean the default; the methods below apply them.
type Policy struct {
	Name string `json:"name"`
	// Rate is where the limit starts. It may be left out when Adapt or Concurrency is set.
	Rate      Rate              `json:"rate,omitzero"`
	Burst     float64           `json:"burst,omitzero" strict:"positive"`
	Algorithm limiter.Algorithm `json:"algorithm,omitzero" strict:"lower"`
	// Zone is where a rate's months and days begin. Without one they are UTC's.
	Zone Zone `json:"zone,omitzero"`
	// Concurrency is a fixed cap on requests in flight: each key's, if there is a Key.
	Concurrency int   `json:"concurrency,omitzero" strict:"positive"`
	Scope       Scope `json:"scope,omitzero" strict:"lower"`
	Mode        Mode  `json:"mode,omitzero" strict:"lower"`

	// Cost, when set, makes the rate count what answers report in place of requests.
	Cost Cost `json:"cost,omitzero"`

	// Fallback is what happens under scope Redis while Redis cannot answer.
	Fallback ledger.Fallback `json:"fallback,omitzero" strict:"lower"`
	// Shards spreads each allowance over this many Redis keys.
	Shards int `json:"shards,omitzero" strict:"positive"`

	// Key, when set, makes the rate apply to each key.
	Key        Source      `json:"key,omitzero"`
	MaxKeys    int         `json:"max_keys,omitzero" strict:"positive"`
	Exceptions []Exception `json:"exceptions,omitzero" strict:"secret"`
	// Plan says what names a request's plan, which is one of Plans or else the policy's own limit.
	Plan  Source          `json:"plan,omitzero"`
	Plans map[string]Plan `json:"plans,omitzero"`
	// TrustedProxies are the peers whose forwarding headers are believed.
	TrustedProxies []netip.Prefix `json:"trusted_proxies,omitzero"`

	// Priority names a header that is trusted to carry the request's priority.
	Priority Source `json:"priority,omitzero"`
	// Tenant says what groups requests for fairness under overload.
	Tenant Source `json:"tenant,omitzero"`

	Queue Queue  `json:"queue,omitzero"`
	Adapt *Adapt `json:"adapt,omitzero"`
	// Schedule takes effect through At. The other methods ignore it.
	Schedule []Event `json:"schedule,omitzero"`
}

// Scope says who shares a rate. The empty value is Fleet.
type Scope string

// The scopes.
const (
	Fleet    Scope = "fleet"    // all agents, split by their demand
	Instance Scope = "instance" // each agent has the whole rate
	Redis    Scope = "redis"    // all agents draw on one allowance in Redis
)

// Mode says whether refusals take effect. The empty value is Enforce.
type Mode string

// The modes.
const (
	Enforce Mode = "enforce"
	Shadow  Mode = "shadow" // count what would be refused, and refuse nothing
)

// Exception treats one key, or the clients in one network, differently.
// It has exactly one of Key and Network, and one of Rate, Exempt and Block.
type Exception struct {
	Key string `json:"key,omitzero"`
	// Network is an address or a network, such as 203.0.113.0/24. Its clients count as one key.
	Network string  `json:"network,omitzero"`
	Rate    Rate    `json:"rate,omitzero"`
	Burst   float64 `json:"burst,omitzero" strict:"positive"`
	Exempt  bool    `json:"exempt,omitzero"`
	Block   bool    `json:"block,omitzero"`
}

// Queue lets up to Size requests each wait up to Timeout instead of being refused.
type Queue struct {
	Size    int      `json:"size" strict:"positive"`
	Timeout Duration `json:"timeout" strict:"positive"`
}

// Adapt holds the objectives that move a limit, and its bounds.
type Adapt struct {
	P99 Duration `json:"p99,omitzero" strict:"positive"`
	// FirstToken takes the place of P99 for streamed answers. It is the p99 of the time to their first content.
	FirstToken Duration `json:"first_token,omitzero" strict:"positive"`
	// CPU is a fraction of what the process can use, under its container's quota and GOMAXPROCS: 0.8 for 80%.
	CPU float64 `json:"cpu,omitzero" strict:"positive,percent"`
	// Queue is the mean number of requests waiting in an agent.
	Queue   float64  `json:"queue,omitzero" strict:"positive"`
	Signals []Signal `json:"signals,omitzero"`
	MinRate Rate     `json:"min_rate,omitzero"`
	MaxRate Rate     `json:"max_rate,omitzero"`
}

// Target is the p99 or first_token objective, or zero if there is none.
func (p *Policy) Target() time.Duration {
	if p.Adapt == nil {
		return 0
	}
	return time.Duration(cmp.Or(p.Adapt.P99, p.Adapt.FirstToken))
}

// CapsKeys reports whether any key can have a cap on its requests in flight.
func (p *Policy) CapsKeys() bool {
	for _, plan := range p.Plans {
		if plan.Concurrency > 0 {
			return true
		}
	}
	return p.Concurrency > 0 && !p.Key.IsZero()
}

// Shared reports whether the rate is for all the agents together.
func (p *Policy) Shared() bool { return p.Scope != Instance }

// Allows reports whether a rate is within Bounds.
func (p *Policy) Allows(rate Rate) bool {
	lowest, highest := p.Bounds()
	return !below(rate.PerSecond(), lowest) && !below(highest, rate.PerSecond())
}

// StartRate is the limit before any signal has moved it, and the one that it returns to when the
// signals are lost: the policy's rate or, failing that, its max_rate. With neither it is the zero
// Rate, and no rate applies.
func (p *Policy) StartRate() Rate {
	if p.Adapt == nil {
		return p.Rate
	}
	return cmp.Or(p.Rate, p.Adapt.MaxRate)
}

// Bounds gives the lowest and highest rate a second that the controller may set.
// By default they are a hundredth of the policy's rate and a hundred times it or, if it states
// none, one a minute and the most that a rate can be.
// A rate for each key is a promise to other keys too, so by default it is never raised.
func (p *Policy) Bounds() (lowest, highest float64) {
	rate := p.Rate.PerSecond()
	switch {
	case p.Adapt == nil:
		return rate, rate
	case p.Rate.IsZero():
		lowest, highest = trickle, limiter.MaxAmount
	case p.Key.IsZero():
		lowest, highest = rate/100, min(rate*100, limiter.MaxAmount)
	default:
		lowest, highest = rate/100, rate
	}
	if !p.Adapt.MaxRate.IsZero() {
		highest = p.Adapt.MaxRate.PerSecond()
	}
	if !p.Adapt.MinRate.IsZero() {
		return p.Adapt.MinRate.PerSecond(), highest
	}
	return min(lowest, highest), highest
}

// trickle is one request a minute. A rate never falls to zero, where no signal could show a recovery.
const trickle = 1.0 / 60

// DescribeBounds gives Bounds in the units that the policy uses, such as "60/m to 50/s" or "1/m or more".
func (p *Policy) DescribeBounds() string {
	lowest, highest := p.Bounds()
	adapt := cmp.Or(p.Adapt, &Adapt{})
	unit := cmp.Or(p.Rate, Rate{Period: time.Minute})
	from := cmp.Or(adapt.MinRate, unit.Restate(lowest))
	if p.Adapt != nil && p.StartRate().IsZero() {
		return fmt.Sprintf("%v or more", from)
	}
	return fmt.Sprintf("%v to %v", from, cmp.Or(adapt.MaxRate, unit.Restate(highest)))
}
