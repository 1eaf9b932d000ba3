package policy

import (
	"time"

	"github.com/flyball/flyball/limiter"
)

// Version is the format of the policy file, and of every stored record that Encode gives no later one.
const Version = 1

// Setting is all that an agent needs to enforce one policy.
type Setting struct {
	Policy Policy `json:"policy"`
	// Rate is the current limit, a second. It means nothing unless HasRate.
	Rate float64 `json:"rate"`
	// Burst goes with Rate. The window algorithms ignore it.
	Burst float64 `json:"burst"`
	// Budget is the most mean latency that the guard may let a queue cause. Zero without a p99 objective.
	Budget Duration `json:"budget,omitzero"`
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

// Claim is an agent's running total of the cost that it asks to have added to Census.Spent.
type Claim struct {
	Total float64 `json:"total"`
	// Counted is the part of Total that the agent has seen a census include.
	Counted float64 `json:"counted,omitzero"`
	// At is when Total last grew, as Unix time in nanoseconds.
	At int64 `json:"at"`
}

// Start is the setting that a policy has before any decision.
func (p *Policy) Start() Setting {
	s := Setting{Policy: *p, Budget: Duration(p.Target())}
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
	s.Rate, s.Burst = perSecond, s.Policy.burst(s.Policy.Burst, s.Policy.Rate, min(perSecond*seconds, limiter.MaxAmount))
	if start := s.Policy.Rate.PerSecond(); s.Policy.Adapt != nil && s.Policy.Burst > 0 && perSecond < start {
		s.Burst = max(1, s.Burst*perSecond/start)
	}
}

// burst is the size of a bucket whose rate was written one way and is now perSecond.
func (p *Policy) burst(stated float64, written Rate, perSecond float64) float64 {
	if stated > 0 {
		return stated
	}
	// A fixed rate for each key is a client's quota, and 100/m promises that client 100 requests
	// however it spaces them. A pin under the written rate shrinks the quota in proportion.
	quota := p.Adapt == nil && !p.Key.IsZero() && (p.Algorithm == "" || p.Algorithm == limiter.TokenBucket)
	if quota && written.PerSecond() > 0 {
		return max(1, perSecond, written.Count*min(1, perSecond/written.PerSecond()))
	}
	return max(1, perSecond)
}

// Override is an operator's command for one policy. It beats the setting until it expires.
type Override struct {
	// Pin, when set, replaces the rate.
	Pin Rate `json:"pin,omitzero"`
	// Shadow stops all refusals.
	Shadow  bool      `json:"shadow,omitzero"`
	Expires time.Time `json:"expires"`
	By      string    `json:"by,omitzero"`
	Why     string    `json:"why,omitzero"`
}

// Active reports whether the override is in force. The zero Override never is.
func (o Override) Active(now time.Time) bool { return now.Before(o.Expires) }

// Report is what one agent tells the controller.
type Report struct {
	// Loads has an entry for each policy that the agent's service uses.
	Loads map[string]Load `json:"loads"`
}

// Load is the traffic on one policy, in cost units a second.
type Load struct {
	Offered  float64 `json:"offered"`
	Admitted float64 `json:"admitted"`
	// Throttled is the part of Offered that the rate refused. The rest of the shortfall is the guard's.
	Throttled float64 `json:"throttled,omitzero"`
	// Timed goes with Throttled under a p99 objective. It says that the agent sees requests end, so
	// that its guard would protect the service under a higher rate.
	Timed bool `json:"timed,omitzero"`

	// Answers is for people. The fields above are for the law: quick to follow a surge, but rough.
	Answers Answers `json:"answers,omitzero"`
	Claim   Claim   `json:"claim,omitzero"`
}

// Answers is the mean rate of each kind of answer since that rate last changed, in cost units a second.
type Answers struct {
	// Measured tells no traffic from the report of a release that gave no Answers.
	Measured  bool    `json:"measured"`
	Admitted  float64 `json:"admitted,omitzero"`
	Throttled float64 `json:"throttled,omitzero"`
	// Refused is for every reason but the rate, a blocked key included.
	Refused float64 `json:"refused,omitzero"`
}

// Shown is the load as operators are told it.
func (l Load) Shown() Load {
	a := l.Answers
	if !a.Measured {
		return Load{Offered: l.Offered, Admitted: l.Admitted, Throttled: l.Throttled}
	}
	return Load{Offered: a.Admitted + a.Throttled + a.Refused, Admitted: a.Admitted, Throttled: a.Throttled}
}
