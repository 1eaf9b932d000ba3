package loop

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/builtin"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/store/etcdstore"
)

// mostGuardGroups caps a GuardStatus, since its labels are whatever agents wrote.
const mostGuardGroups = 16

// GuardStatus sums up one policy's guards over the agents that tell of them.
type GuardStatus struct {
	// States counts the agents in each state.
	States map[string]int `json:"states"`
	// Groups is never empty. The one that matters most comes first.
	Groups []GuardGroup `json:"groups"`
	// The caps are for one agent. The baselines are zero until some agent has measured one.
	MinCap      float64 `json:"min_cap"`
	MaxCap      float64 `json:"max_cap"`
	MinBaseline float64 `json:"min_baseline_seconds,omitzero"`
	MaxBaseline float64 `json:"max_baseline_seconds,omitzero"`
}

// GuardGroup is the agents whose guards are in one state for one reason.
type GuardGroup struct {
	State  string `json:"state"`
	Reason string `json:"reason"`
	Text   string `json:"text"`
	Agents int    `json:"agents"`
}

func guardsByPolicy(agents []etcdstore.Agent) map[string][]wire.Guard {
	all := map[string][]wire.Guard{}
	for _, agent := range agents {
		for name, g := range agent.Guards.ByPolicy {
			all[name] = append(all[name], g)
		}
	}
	return all
}

// sumGuards needs at least one guard.
func sumGuards(guards []wire.Guard) *GuardStatus {
	sum := &GuardStatus{States: map[string]int{}, MinCap: guards[0].Cap}
	sizes := map[wire.Guard]int{}
	for _, g := range guards {
		sizes[wire.Guard{State: g.State, Reason: g.Reason}]++
		sum.MinCap, sum.MaxCap = min(sum.MinCap, g.Cap), max(sum.MaxCap, g.Cap)
		if baseline := time.Duration(g.Baseline).Seconds(); baseline > 0 {
			sum.MinBaseline, sum.MaxBaseline = min(cmp.Or(sum.MinBaseline, baseline), baseline), max(sum.MaxBaseline, baseline)
		}
	}
	kinds := slices.SortedFunc(maps.Keys(sizes), func(a, b wire.Guard) int {
		return cmp.Or(b.Compare(a), cmp.Compare(sizes[b], sizes[a]), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.State, b.State))
	})
	for _, kind := range kinds[:min(len(kinds), mostGuardGroups)] {
		sum.States[kind.State] += sizes[kind]
		sum.Groups = append(sum.Groups, GuardGroup{State: kind.State, Reason: kind.Reason, Text: explainGuard(kind.Reason), Agents: sizes[kind]})
	}
	return sum
}

func explainGuard(label string) string {
	if label == wire.GuardAllStreams {
		return wire.AllStreamsAdvice
	}
	for _, reason := range limiter.GuardReasons() {
		if reason.String() == label {
			return reason.Explain()
		}
	}
	return fmt.Sprintf("The reason is %s, which comes from another release.", label)
}

// Has reports whether any agent's guard gives this reason.
func (g *GuardStatus) Has(reason string) bool {
	return g != nil && slices.ContainsFunc(g.Groups, func(group GuardGroup) bool { return group.Reason == reason })
}

// Routine is false for a reason that asks something of an operator.
func (g GuardGroup) Routine() bool {
	return g.Reason != wire.GuardNeighbour && g.Reason != wire.GuardOutOfReach && g.Reason != wire.GuardAllStreams
}

// Notable gives the groups that an operator should hear of: the first unless it is calm, and the
// first for each reason that is not routine.
func (g *GuardStatus) Notable() (groups []GuardGroup) {
	if g == nil {
		return nil
	}
	for i, group := range g.Groups {
		told := slices.ContainsFunc(groups, func(other GuardGroup) bool { return other.Reason == group.Reason })
		troubled := group.State == limiter.GuardOverloaded.String() || group.State == limiter.GuardProbing.String()
		if !group.Routine() && !told || i == 0 && troubled {
			groups = append(groups, group)
		}
	}
	return groups
}

// DescribeStates counts the agents in each state, such as "2 overloaded, 1 calm".
func (g *GuardStatus) DescribeStates() string {
	var parts []string
	for _, group := range g.Groups {
		if part := fmt.Sprintf("%d %s", g.States[group.State], group.State); !slices.Contains(parts, part) {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, ", ")
}

// DescribeCaps gives the range of the caps, such as "8 to 12".
func (g *GuardStatus) DescribeCaps() string { return describeRange("", g.MinCap, g.MaxCap) }

// DescribeBaselines gives the range of the baselines, such as "38ms to 41ms".
func (g *GuardStatus) DescribeBaselines() string {
	if g.MaxBaseline == 0 {
		return "not yet known"
	}
	return describeRange(builtin.P99, g.MinBaseline, g.MaxBaseline)
}

// describeRange writes the values in a signal's unit.
func describeRange(signal string, lowest, highest float64) string {
	ends := []string{adaptive.Format(signal, lowest), adaptive.Format(signal, highest)}
	return strings.Join(slices.Compact(ends), " to ")
}
