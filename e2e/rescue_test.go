package e2e

import (
	"math"
	"testing"
	"time"

	"github.com/flyball/flyball/e2e/internal/rig"
	"github.com/flyball/flyball/internal/loadgen"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/sim"
)

// recoveryTime is how long an overload may keep p99 over its target.
const recoveryTime = 2 * time.Second

func TestSurgeAndLostCapacityKeepGoodputAndLatency(t *testing.T) {
	scenario := loadgen.Rescue()
	s := newSite(t, scenario.PolicyFile())
	fleet, err := loadgen.StartFleet(t.Context(), scenario, s.agentConfig())
	rig.Must(t, err)
	t.Cleanup(fleet.Close)
	c, _ := s.startLoop(fleet.Addrs()...)
	load := loadgen.NewLoad(1)
	t.Cleanup(load.Close)

	// The first phase also runs while Prometheus makes its first scrapes.
	fleet.Play(t.Context(), load, scenario.Phases[0])
	simulated := simulate(t, scenario)
	for i, phase := range scenario.Phases {
		from, to := fleet.Play(t.Context(), load, phase)
		capacity, whole := scenario.Capacity(phase), load.Between(from, to, scenario.Target)
		soon := load.Between(from.Add(recoveryTime), from.Add(2*recoveryTime), scenario.Target)
		rest := load.Between(from.Add(recoveryTime), to, scenario.Target)
		p := c.policy()
		t.Logf("%s: offered %.0f/s, goodput %.1f%% of capacity, refused %.2f%%, p99 %v (from 2s to 4s %v, from 2s on %v), limit %.0f/s, %s",
			phase.Name, whole.Offered, 100*whole.Goodput/capacity, 100*whole.Refused/whole.Offered,
			whole.P99.Round(time.Millisecond), soon.P99.Round(time.Millisecond), rest.P99.Round(time.Millisecond), p.Rate, p.Decision.Reason)

		t.Logf("%s: the simulator gives %.1f%% of capacity", phase.Name, 100*simulated[i]/capacity)
		if math.Abs(simulated[i]-whole.Goodput) > 0.05*capacity {
			t.Errorf("%s: the simulator's goodput is more than 5 points from the measured one", phase.Name)
		}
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

// simulate plays the same scenario on virtual time, and returns the goodput a second in each phase.
func simulate(t *testing.T, live loadgen.Scenario) []float64 {
	policies, err := policy.Parse("flyball.yaml", []byte(live.PolicyFile()))
	rig.Must(t, err)
	spread := 1 / math.Sqrt(12) // of the pool's service times, which are even over half to one and a half
	s := &sim.Scenario{
		Name: "rescue", Policy: policies[0], Metrics: sim.Metrics{ScrapeInterval: time.Second},
		Service: sim.Service{Instances: live.Instances, Workers: live.Workers, Work: []sim.Work{{Mean: live.ServiceTime, Spread: spread}}},
		Load:    []sim.Phase{{For: live.Phases[0].Duration, Rate: live.Phases[0].Offered}},
	}
	for _, phase := range live.Phases {
		s.Changes = append(s.Changes, sim.Change{At: s.Duration(), Workers: phase.Workers})
		s.Load = append(s.Load, sim.Phase{For: phase.Duration, Rate: phase.Offered})
	}
	const seeds = 10
	goodput := make([]float64, len(live.Phases))
	for seed := range uint64(seeds) {
		result, err := sim.Run(t.Context(), s, sim.Flyball{}, sim.Options{Seed: seed + 1, Points: 1000})
		rig.Must(t, err)
		for i, phase := range live.Phases {
			for _, second := range result.Timeline[s.Changes[i].At/time.Second:][:phase.Duration/time.Second] {
				goodput[i] += second.Goodput / phase.Duration.Seconds() / seeds
			}
		}
	}
	return goodput
}
