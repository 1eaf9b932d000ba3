package wire

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/flyball/flyball/internal/strictyaml"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

const (
	// MaxGuards is how many policies one agent's Guards can list, which keeps the record near 20 kB.
	MaxGuards     = 200
	maxLabelBytes = 32
)

// The labels of the guard's reasons that ask something of an operator. The rest are its routine moves.
const (
	GuardNeighbour  = "neighbour"
	GuardOutOfReach = "out_of_reach"
	GuardAllStreams = "all_streams" // the agent gives this one in the guard's place
)

// AllStreamsAdvice explains GuardAllStreams.
const AllStreamsAdvice = "Nearly all answers are streams, which p99 does not time or limit. Use adapt.first_token in its place."

// Guards is how one agent's guards stand. It is stored apart from the Report, which would change
// the Census of every setting that the agent uses, and from the Receipt, which seldom changes.
type Guards struct {
	ByPolicy map[string]Guard `json:"guards"`
}

// Guard is a limiter.GuardStatus as it is stored. The state and the reason are labels, so that
// agents and controllers of different releases need not agree on the set of either.
type Guard struct {
	State  string  `json:"state"`
	Reason string  `json:"reason"`
	Cap    float64 `json:"cap"`
	// Baseline is zero until the guard has measured it.
	Baseline policy.Duration `json:"baseline,omitzero"`
}

// Compare is positive if g matters more to an operator than other does, and zero if they differ only
// in figures or in a routine reason. Observing comes first, since it means that nothing is protected.
func (g Guard) Compare(other Guard) int {
	states := []string{limiter.GuardProbing.String(), limiter.GuardOverloaded.String(), limiter.GuardObserving.String()}
	reasons := []string{GuardAllStreams, GuardOutOfReach, GuardNeighbour}
	return cmp.Or(
		cmp.Compare(slices.Index(states, g.State), slices.Index(states, other.State)),
		cmp.Compare(slices.Index(reasons, g.Reason), slices.Index(reasons, other.Reason)),
	)
}

func (Guards) format() format {
	return format{name: "guards", newest: 2}
}

func (all Guards) validate() error {
	if len(all.ByPolicy) > MaxGuards {
		return fmt.Errorf("guards: has %d entries; the most is %d", len(all.ByPolicy), MaxGuards)
	}
	for name, g := range all.ByPolicy {
		if !isLabel(g.State) || !isLabel(g.Reason) {
			return fmt.Errorf("guards[%s]: the state and the reason must each be 1 to %d of a-z and _", strictyaml.Quote(name), maxLabelBytes)
		}
		if g.Cap < 0 || g.Cap > maxLoad || g.Baseline < 0 {
			return fmt.Errorf("guards[%s]: the cap or the baseline is out of range", strictyaml.Quote(name))
		}
	}
	return nil
}

func isLabel(text string) bool {
	return text != "" && len(text) <= maxLabelBytes && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz_") == ""
}
