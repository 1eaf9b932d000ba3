package wire

import (
	"time"

	"github.com/flyball/flyball/internal/strictyaml"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

// Limit is the part of a Setting that changes with load. It is stored apart, since a policy can
// be thousands of times its size.
type Limit struct {
	Rate   float64         `json:"rate"`
	Burst  float64         `json:"burst"`
	Budget policy.Duration `json:"budget,omitzero"`
	Census Census          `json:"census,omitzero"`
}

// Limit gives all of the setting but its policy.
func (s *Setting) Limit() Limit {
	return Limit{Rate: s.Rate, Burst: s.Burst, Budget: s.Budget, Census: s.Census}
}

// Join joins a valid policy to a limit, and fails if the policy does not allow that limit.
func Join(p *policy.Policy, l Limit) (Setting, error) {
	var problems strictyaml.Problems
	needsRate := l.Rate != 0 || !p.StartRate().IsZero()
	if needsRate && (!limiter.ValidAmount(l.Rate) || !p.Allows(policy.Rate{Count: l.Rate, Period: time.Second})) {
		lowest, highest := p.Bounds()
		problems.Add("rate", "%g/s is outside the policy's bounds, %g/s to %g/s", l.Rate, lowest, highest)
	}
	problems.Nest("", l.validate())
	return Setting{Policy: *p, Rate: l.Rate, Burst: l.Burst, Budget: l.Budget, Census: l.Census}, problems.Err()
}

func (Limit) format() format {
	return format{name: "limit", newest: 2, needs2: true}
}

// validate leaves the rate to Join, which knows the bounds.
func (l Limit) validate() error {
	var problems strictyaml.Problems
	if l.Burst < 1 || !limiter.ValidAmount(l.Burst) {
		problems.Add("burst", "must be from 1 to %g", limiter.MaxAmount)
	}
	if l.Budget < 0 {
		problems.Add("budget", "cannot be negative")
	}
	if c := l.Census; c.Agents < 0 || c.Demand < 0 || c.Revision < 0 || min(c.Missing, c.Idle) < 0 || min(c.Held, c.Spent.Used, c.Spent.Before) < 0 {
		problems.Add("census", "cannot hold a negative number")
	}
	return problems.Err()
}
