package wire

import (
	"fmt"
	"slices"

	"github.com/flyball/flyball/internal/caps"
	"github.com/flyball/flyball/internal/strictyaml"
)

// maxLoad is far above any real load, and low enough that a fleet's sum stays finite.
const maxLoad = 1e100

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

// Plus adds the rates of two loads.
func (l Load) Plus(other Load) Load {
	return Load{Offered: l.Offered + other.Offered, Admitted: l.Admitted + other.Admitted, Throttled: l.Throttled + other.Throttled}
}

// Shed is the load that the guard refuses.
func (l Load) Shed() float64 { return max(0, l.Offered-l.Admitted-l.Throttled) }

// Shedding reports whether the guard refuses a material part of what the rate lets through.
func (l Load) Shedding() bool { return l.Shed() > 0.1*l.Admitted }

// Claim is an agent's running total of the cost that it asks to have added to Census.Spent.
type Claim struct {
	Total float64 `json:"total"`
	// Counted is the part of Total that the agent has seen a census include.
	Counted float64 `json:"counted,omitzero"`
	// At is when Total last grew, as Unix time in nanoseconds.
	At int64 `json:"at"`
}

func (r Report) format() format {
	f := format{name: "report", newest: 2}
	for _, load := range r.Loads {
		f.needs2 = f.needs2 || load.Timed || load.Answers != (Answers{}) || load.Claim != (Claim{})
	}
	return f
}

func (r Report) validate() error {
	if len(r.Loads) > caps.Policies {
		return fmt.Errorf("loads: has %d entries; the most is %d", len(r.Loads), caps.Policies)
	}
	for name, l := range r.Loads {
		a := l.Answers
		amounts := []float64{l.Offered, l.Admitted, l.Throttled, a.Admitted, a.Throttled, a.Refused, l.Claim.Total, l.Claim.Counted}
		if slices.Min(amounts) < 0 || slices.Max(amounts) > maxLoad {
			return fmt.Errorf("loads[%s]: each load must be from 0 to %g", strictyaml.Quote(name), maxLoad)
		}
	}
	return nil
}
