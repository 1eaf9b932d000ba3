package policy

import (
	"fmt"

	"github.com/flyball/flyball/internal/strictyaml"
	"github.com/flyball/flyball/limiter"
)

// Limit is the part of a Setting that changes with load. It is stored apart, since a policy can
// be thousands of times its size.
type Limit struct {
	Rate   float64  `json:"rate"`
	Burst  float64  `json:"burst"`
	Budget Duration `json:"budget,omitzero"`
	Census Census   `json:"census,omitzero"`
}

// Limit gives all of the setting but its policy.
func (s *Setting) Limit() Limit {
	return Limit{Rate: s.Rate, Burst: s.Burst, Budget: s.Budget, Census: s.Census}
}

// WithLimit joins a valid policy to a limit, and fails if the policy does not allow that limit.
func (p *Policy) WithLimit(l Limit) (Setting, error) {
	var problems strictyaml.Problems
	lowest, highest := p.Bounds()
	needsRate := l.Rate != 0 || !p.StartRate().IsZero()
	if needsRate && (!limiter.ValidAmount(l.Rate) || below(l.Rate, lowest) || below(highest, l.Rate)) {
		problems.Add("rate", "%g/s is outside the policy's bounds, %g/s to %g/s", l.Rate, lowest, highest)
	}
	problems.Nest("", l.validate())
	return Setting{Policy: *p, Rate: l.Rate, Burst: l.Burst, Budget: l.Budget, Census: l.Census}, problems.Err()
}

// DecodeLimit reads a stored Limit. If anything in it is wrong, it is refused whole.
func DecodeLimit(data []byte) (Limit, error) {
	var stored struct {
		header
		Limit
	}
	if err := decode(data, &stored, &stored.Version); err != nil {
		return Limit{}, fmt.Errorf("invalid limit: %w", err)
	}
	return stored.Limit, nil
}

func (Limit) needsVersion2() bool { return true }

// validate leaves the rate to WithLimit, which knows the bounds.
func (l *Limit) validate() error {
	var problems strictyaml.Problems
	problems.Nest("burst", checkBurst(l.Burst))
	if l.Budget < 0 {
		problems.Add("budget", "cannot be negative")
	}
	if c := l.Census; c.Agents < 0 || c.Demand < 0 || c.Revision < 0 || min(c.Missing, c.Idle) < 0 || min(c.Held, c.Spent.Used, c.Spent.Before) < 0 {
		problems.Add("census", "cannot hold a negative number")
	}
	return problems.Err()
}
