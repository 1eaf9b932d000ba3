package policy

import (
	"cmp"
	"maps"
	"slices"

	"github.com/flyball/flyball/internal/strictyaml"
)

// maxPlans caps the plans of one policy. A decision searches them.
const maxPlans = 100

// Plan is a named limit that a request can have in place of its policy's own. What it leaves out stays the policy's.
type Plan struct {
	Rate  Rate    `json:"rate,omitzero"`
	Burst float64 `json:"burst,omitzero" strict:"positive"`
	// Concurrency caps one key's requests in flight.
	Concurrency int `json:"concurrency,omitzero" strict:"positive"`
}

func (c *checker) plans() {
	switch {
	case c.Plan.IsZero() && len(c.Plans) == 0:
		return
	case c.Plan.IsZero():
		c.Add("plans", "needs plan, to say what names a request's plan; write plan: header:NAME or plan: caller")
	case c.Plan.Kind != FromHeader && c.Plan.Kind != FromCaller:
		c.Add("plan", "must be header:NAME or caller, since a client must not choose its own plan")
	case len(c.Plans) == 0:
		c.Add("plan", "needs plans, such as plans: {pro: {rate: 100/s}}")
	default:
		c.Nest("plan", c.Plan.validate())
	}
	if c.Key.IsZero() {
		c.Add("key", "is required with plans")
	}
	if c.Adapt != nil {
		c.Add("adapt", "cannot move the rates that plans promise; give it a policy of its own")
	}
	if c.Shards > 1 {
		c.Add("shards", "cannot go with plans, under which a key has one count")
	}
	if c.fits("plans", len(c.Plans), maxPlans) {
		for _, name := range slices.Sorted(maps.Keys(c.Plans)) {
			c.plan(name, c.Plans[name])
		}
	}
}

func (c *checker) plan(name string, plan Plan) {
	item := "plans[" + strictyaml.Quote(name) + "]"
	c.Nest(item, checkName(name))
	c.count(item+".concurrency", plan.Concurrency, maxWaiting)
	switch {
	case plan.Rate.IsZero() && plan.Burst == 0:
	case c.Rate.IsZero():
		c.Add(item, "has a rate or burst, so the policy needs a rate too, for requests with no plan")
	default:
		c.allowance(item+".", cmp.Or(plan.Rate, c.Rate), plan.Burst)
	}
}
