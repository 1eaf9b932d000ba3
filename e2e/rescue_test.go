package e2e

import (
	"testing"
	"time"

	"github.com/flyball/flyball/internal/loadgen"
)

// recoveryTime is how long an overload may keep p99 over its target.
const recoveryTime = 2 * time.Second

func TestSurgeAndLostCapacityKeepGoodputAndLatency(t *testing.T) {
	scenario := loadgen.Rescue()
	s := newSite(t, scenario.PolicyFile())
	fleet, err := loadgen.StartFleet(t.Context(), scenario, s.agentConfig())
	must(t, err)
	t.Cleanup(fleet.Close)
	c, _ := s.startLoop(fleet.Addrs()...)
	load := loadgen.NewLoad(1)
	t.Cleanup(load.Close)

	// The first phase also runs while Prometheus makes its first scrapes.
	fleet.Play(t.Context(), load, scenario.Phases[0])
	for i, phase := range scenario.Phases {
		from, to := fleet.Play(t.Context(), load, phase)
		capacity, whole := scenario.Capacity(phase), load.Between(from, to, scenario.Target)
		soon := load.Between(from.Add(recoveryTime), from.Add(2*recoveryTime), scenario.Target)
		rest := load.Between(from.Add(recoveryTime), to, scenario.Target)
		p := c.policy()
		t.Logf("%s: offered %.0f/s, goodput %.1f%% of capacity, refused %.2f%%, p99 %v (from 2s to 4s %v, from 2s on %v), limit %.0f/s, %s",
			phase.Name, whole.Offered, 100*whole.Goodput/capacity, 100*whole.Refused/whole.Offered,
			whole.P99.Round(time.Millisecond), soon.P99.Round(time.Millisecond), rest.P99.Round(time.Millisecond), p.Rate, p.Decision.Reason)

		if max(soon.P99, rest.P99) > scenario.Target {
			t.Errorf("%s: p99 is not back under %v within %v", phase.Name, scenario.Target, recoveryTime)
		}
		if phase.Offered > capacity {
			if whole.Goodput < 0.9*capacity {
				t.Errorf("%s: goodput is under 90%% of capacity", phase.Name)
			}
			continue
		}
		steady := whole
		if i > 0 {
			steady = rest // it begins with the end of an overload
		}
		if steady.Refused >= 0.001*steady.Offered {
			t.Errorf("%s: refused %.2f%% of a load that the service can bear", phase.Name, 100*steady.Refused/steady.Offered)
		}
	}
	c.awaitReading()
}
