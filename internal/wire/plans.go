package wire

import (
	"cmp"

	"github.com/flyball/flyball/limiter"
)

// plans gives each plan its limits. One that states no rate or burst has the policy's own rule.
func (s *Setting) plans(own limiter.Rule) map[string]limiter.Plan {
	p := &s.Policy
	if len(p.Plans) == 0 {
		return nil
	}
	plans := make(map[string]limiter.Plan, len(p.Plans))
	for name, plan := range p.Plans {
		rule := own
		if !plan.Rate.IsZero() || plan.Burst > 0 {
			rate := cmp.Or(plan.Rate, p.Rate)
			rule = newRule(p, rate.PerSecond(), bucketSize(p, plan.Burst, rate, rate.PerSecond()), rate.Period)
		}
		plans[name] = limiter.Plan{Rule: rule, Concurrency: cmp.Or(plan.Concurrency, p.Concurrency)}
	}
	return plans
}
