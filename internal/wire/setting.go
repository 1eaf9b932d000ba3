package wire

import (
	"github.com/flyball/flyball/internal/strictyaml"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

// Setting is all that an agent needs to enforce one policy.
type Setting struct {
	Policy policy.Policy `json:"policy"`
	// Rate is the current limit, a second. It means nothing unless HasRate.
	Rate float64 `json:"rate"`
	// Burst goes with Rate. The window algorithms ignore it.
	Burst float64 `json:"burst"`
	// Budget is the most mean latency that the guard may let a queue cause. Zero without a p99 objective.
	Budget policy.Duration `json:"budget,omitzero"`
	// Census is what agents divide a fleet's rate by.
	Census Census `json:"census,omitzero"`
}

// Census sums the reports for one policy. Its size does not depend on the size of the fleet.
type Census struct {
	Agents int `json:"agents"`
	// Demand is the sum of their Load.Offered.
	Demand float64 `json:"demand"`
	// Revision is the etcd revision of the latest report counted, so an agent knows which of its own that was.
	Revision int64 `json:"revision"`

	// Missing is how many agents have lately dropped out, and Held the part of the rate that they may still be using.
	Missing int     `json:"missing,omitzero"`
	Held    float64 `json:"held,omitzero"`
	// Spent is the zero value unless the agents share what they have used. It sums their claims.
	Spent Spent `json:"spent,omitzero"`
	// Idle goes with Spent while no agent uses the policy. It is how many could start to.
	Idle int `json:"idle,omitzero"`
}

// Spent is how much of a bucket or a window was taken at one time, in cost units.
type Spent struct {
	Used float64 `json:"used,omitzero"`
	// Before is a sliding window's count for the window before.
	Before float64 `json:"before,omitzero"`
	// At is Unix time in nanoseconds.
	At int64 `json:"at"`
}

// WithLaterSpent gives s, or a copy with known's Spent if both have one and that is the later.
// A restore takes etcd back in time, but gives back nothing that the fleet has spent.
func (s *Setting) WithLaterSpent(known *Setting) *Setting {
	if at := s.Census.Spent.At; at == 0 || at >= known.Census.Spent.At {
		return s
	}
	later := *s
	later.Census.Spent = known.Census.Spent
	return &later
}

// Start is the setting that a policy has before any decision.
func Start(p policy.Policy) Setting {
	s := Setting{Policy: p, Budget: policy.Duration(p.Target())}
	s.SetRate(p.StartRate().PerSecond())
	return s
}

// HasRate reports whether a rate applies. A policy that states none has one only while a signal
// calls for it. A Rate of zero refuses everything only if the policy states a rate.
func (s *Setting) HasRate() bool { return s.Rate > 0 || !s.Policy.Rate.IsZero() }

// SetRate changes the rate, and the burst with it. A burst that the policy states is kept, except
// that an adaptive policy's shrinks along with its rate.
func (s *Setting) SetRate(perSecond float64) {
	// A slow service can take many seconds of arrivals at once, and its guard sees to it that they fit.
	seconds := max(1, s.Policy.Target().Seconds()/2)
	s.Rate, s.Burst = perSecond, bucketSize(&s.Policy, s.Policy.Burst, s.Policy.Rate, min(perSecond*seconds, limiter.MaxAmount))
	if start := s.Policy.Rate.PerSecond(); s.Policy.Adapt != nil && s.Policy.Burst > 0 && perSecond < start {
		s.Burst = max(1, s.Burst*perSecond/start)
	}
}

func (s Setting) format() format {
	c := s.Census
	noRate := s.Policy.Adapt != nil && s.Policy.Rate.IsZero()
	streams := s.Policy.Adapt != nil && s.Policy.Adapt.FirstToken > 0
	plans := len(s.Policy.Plans) > 0 || !s.Policy.Zone.IsZero() || s.Policy.Rate.Period == policy.Month
	keyed := s.Policy.CapsKeys() || s.Policy.ByNetwork()
	return format{name: "setting", newest: 2, needs2: keyed || plans || noRate || streams || c != Census{Agents: c.Agents, Demand: c.Demand, Revision: c.Revision}}
}

func (s Setting) validate() error {
	var problems strictyaml.Problems
	problems.Nest("policy", s.Policy.Validate())
	if len(problems) > 0 {
		return problems.Err()
	}
	_, err := Join(&s.Policy, s.Limit())
	return err
}
