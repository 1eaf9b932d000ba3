package loop

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/mirror"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
)

func TestGuardsSumOverAFleet(t *testing.T) {
	const ms = policy.Duration(time.Millisecond)
	sum := sumGuards([]wire.Guard{
		{State: "calm", Reason: "headroom", Cap: 40},
		{State: "calm", Reason: "headroom", Cap: 40, Baseline: 41 * ms},
		{State: "calm", Reason: "out_of_reach", Cap: 30, Baseline: 300 * ms},
		{State: "overloaded", Reason: "novel", Cap: 12, Baseline: 40 * ms},
		{State: "overloaded", Reason: "novel", Cap: 11, Baseline: 38 * ms},
		{State: "overloaded", Reason: "neighbour", Cap: 3, Baseline: 39 * ms},
	})
	reasons := func(groups []GuardGroup) (all []string) {
		for _, group := range groups {
			all = append(all, group.Reason)
		}
		return all
	}
	for _, c := range []struct{ got, want any }{
		{reasons(sum.Groups), []string{"neighbour", "novel", "out_of_reach", "headroom"}},
		{reasons(sum.Notable()), []string{"neighbour", "out_of_reach"}},
		{sum.Groups[1], GuardGroup{"overloaded", "novel", "The reason is novel, which comes from another release.", 2}},
		{sum.DescribeStates(), "3 overloaded, 3 calm"},
		{sum.DescribeCaps(), "3 to 40"},
		{sum.DescribeBaselines(), "38ms to 300ms"},
		{len(sumGuards([]wire.Guard{{State: "calm", Reason: "headroom"}}).Notable()), 0},
	} {
		if !reflect.DeepEqual(c.got, c.want) {
			t.Errorf("got %v, want %v", c.got, c.want)
		}
	}
}

func TestGuardsReachTheAPIAndChangeNothingThatAgentsWatch(t *testing.T) {
	f := newFixture(t, "policies: [{name: orders, rate: 100/s, adapt: {p99: 1s}}]")
	member := f.store.Register("agent", func(wire.Report, int64) {})
	defer member.Close()
	member.Report(wire.Report{Loads: map[string]wire.Load{"orders": {Offered: 5, Admitted: 5}}})
	c := f.start(nil)
	testserver.Eventually(t, "the census", func() bool {
		setting := c.snapshot.Load().Settings["orders"]
		return setting != nil && setting.Census.Agents == 1 && c.snapshot.Load().Complete
	})
	watched := func() []mirror.Entry { return get(f.store.List(t.Context(), wire.ControlDir))(t).Entries }
	before := watched()

	member.Guards(wire.Guards{ByPolicy: map[string]wire.Guard{"orders": {State: "calm", Reason: "out_of_reach", Cap: 9}}})
	f.await("the guard", func(p PolicyStatus) bool { return p.Guard.Has(wire.GuardOutOfReach) })
	testserver.Eventually(t, "the API", func() bool { return strings.Contains(api(c), `"reason": "out_of_reach"`) })
	for range 2 { // the second tick begins after the first has published
		last := c.decided.Load()
		testserver.Eventually(t, "a tick", func() bool { return c.decided.Load() != last })
	}
	if after := watched(); !reflect.DeepEqual(before, after) {
		t.Errorf("what agents watch went from %v to %v", before, after)
	}
}
