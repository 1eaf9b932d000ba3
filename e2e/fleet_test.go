package e2e

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/flyball/flyball/e2e/internal/rig"
	"github.com/flyball/flyball/internal/loadgen"
)

func TestSkewedFleetAdmitsItsRateAsAgentsJoinAndLeave(t *testing.T) {
	const (
		rate, offered = 300, 600
		settle, span  = 5 * time.Second, 5 * time.Second
	)
	s := newSite(t, "policies: [{name: checkout, rate: 300/s}]")
	s.startController()
	load := loadgen.NewLoad(1)
	t.Cleanup(load.Close)

	// An instance has as many turns in the rotation as its weight.
	var turns []string
	join := func(weight int) *rig.Instance {
		instance := s.startInstance(nil)
		turns = append(turns, slices.Repeat([]string{instance.Addr}, weight)...)
		return instance
	}
	check := func(stage string) {
		load.Offer(t.Context(), turns, offered, settle)
		from := time.Now()
		load.Offer(t.Context(), turns, offered, span)
		admitted := load.Between(from, time.Now(), time.Minute).Admitted
		t.Logf("%s: admitted %.1f/s, %+.1f%% from the rate", stage, admitted, 100*(admitted/rate-1))
		if math.Abs(admitted-rate) > 0.05*rate {
			t.Errorf("%s: not within 5%% of the rate after %v", stage, settle)
		}
	}

	var first []*rig.Instance
	for _, weight := range []int{10, 10, 10, 10, 10, 1, 1, 1, 1, 1} {
		first = append(first, join(weight))
	}
	check("10 agents")
	for _, weight := range []int{10, 10, 1} {
		join(weight)
	}
	check("3 join")
	for _, instance := range first[:6] {
		turns = slices.DeleteFunc(turns, func(addr string) bool { return addr == instance.Addr })
		instance.Close()
	}
	check("6 leave")

	// The load that is shown is still being refined, and written, but that must not move the shares.
	const quiet = 20
	load.Offer(t.Context(), turns, offered, settle)
	moves, stayer := 0, first[len(first)-1]
	for range quiet {
		before := enforced(stayer)
		if load.Offer(t.Context(), turns, offered, time.Second); enforced(stayer) != before {
			moves++
		}
	}
	t.Logf("steady: the shares moved %d times in %d s", moves, quiet)
	// Each of the seven agents may still correct its last report once.
	if moves > 7 {
		t.Error("a steady fleet's shares keep moving")
	}
}
