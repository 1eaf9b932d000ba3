package e2e

import (
	"math"
	"net/http"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/loadgen"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/sim"
)

// recoveryTime is how long an overload may keep p99 over its target.
const recoveryTime = 2 * time.Second

func TestSurgeAndLostCapacityKeepGoodputAndLatency(t *testing.T) {
	scenario := loadgen.Rescue()
	s := newSite(t, ratedPolicy(scenario))
	fleet, err := loadgen.StartFleet(scenario, func(work http.Handler) (string, error) { return s.startInstance(work.ServeHTTP).Addr, nil })
	testkit.Must(t, err)
	c, _ := s.startLoop(fleet.Addrs...)
	load := loadgen.NewLoad(1)
	t.Cleanup(load.Close)

	// The first phase also runs while Prometheus makes its first scrapes.
	fleet.Play(t.Context(), load, scenario.Phases[0])
	playRound(t, scenario, fleet, load, simulate(t, scenario))
	c.awaitReading()
}

// ratedPolicy adds a rate and its bounds to the scenario's policy.
func ratedPolicy(s loadgen.Scenario) string {
	return s.PolicyFile() + "      min_rate: 20/s\n      max_rate: 5000/s\n    rate: 1000/s\n"
}

// playRound plays each phase once, and holds it to its objectives.
func playRound(t *testing.T, scenario loadgen.Scenario, fleet *loadgen.Fleet, load *loadgen.Load, simulated []float64) {
	var offered, refused float64 // at a steady load that the service can bear
	for i, phase := range scenario.Phases {
		from, to := fleet.Play(t.Context(), load, phase)
		capacity, whole := scenario.Capacity(phase), load.Between(from, to, scenario.Target)
		soon := load.Between(from.Add(recoveryTime), from.Add(2*recoveryTime), scenario.Target)
		rest := load.Between(from.Add(recoveryTime), to, scenario.Target)
		t.Logf("%s: offered %.0f/s, goodput %.1f%% of capacity (simulated: %.1f%%), refused %.2f%%, p99 %v (from 2s to 4s %v, from 2s on %v)",
			phase.Name, whole.Offered, 100*whole.Goodput/capacity, 100*simulated[i]/capacity, 100*whole.Refused/whole.Offered,
			whole.P99.Round(time.Millisecond), soon.P99.Round(time.Millisecond), rest.P99.Round(time.Millisecond))

		if math.Abs(simulated[i]-whole.Goodput) > 0.05*capacity {
			t.Error(phase.Name + ": the simulator's goodput is more than 5 points from the measured one")
		}
		if max(soon.P99, rest.P99) > scenario.Target {
			t.Error(phase.Name + ": p99 is not back under the target within 2s")
		}
		if phase.Offered > capacity {
			if whole.Goodput < 0.9*capacity {
				t.Error(phase.Name + ": goodput is under 90% of capacity")
			}
			continue
		}
		if i > 0 {
			from = from.Add(2 * recoveryTime) // it begins with the end of an overload
		}
		steady := load.Between(from, to, scenario.Target)
		offered, refused = offered+steady.Offered*to.Sub(from).Seconds(), refused+steady.Refused*to.Sub(from).Seconds()
	}
	t.Logf("at a steady 70%% of capacity: refused %.0f of %.0f", refused, offered)
	if refused >= 0.001*offered {
		t.Error("refused 0.1% or more of a load that the service can bear")
	}
}

// simulate plays the same scenario on virtual time, and returns the goodput a second in each phase.
func simulate(t *testing.T, live loadgen.Scenario) []float64 {
	policies, err := policy.Parse("flyball.yaml", []byte(ratedPolicy(live)))
	testkit.Must(t, err)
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
		testkit.Must(t, err)
		for i, phase := range live.Phases {
			for _, second := range result.Timeline[s.Changes[i].At/time.Second:][:phase.Duration/time.Second] {
				goodput[i] += second.Goodput / phase.Duration.Seconds() / seeds
			}
		}
	}
	return goodput
}
