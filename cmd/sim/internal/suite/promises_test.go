//go:build !race

// The race detector would only make these simulations slower.

package suite

import (
	"fmt"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/sim"
)

// These tests hold the guard to what the documentation promises, with only a p99 in each policy.

const promiseSeeds = 3

func onlyP99(name string, target time.Duration) *policy.Policy {
	return &policy.Policy{Name: name, Adapt: &policy.Adapt{P99: policy.Duration(target)}}
}

// trialRun runs a scenario under the law and the seed of a subtest, with a point for each second.
type trialRun func(*sim.Scenario) *sim.Result

// eachDeployment runs a check on a few seeds, with and without a controller.
func eachDeployment(t *testing.T, check func(*testing.T, trialRun)) {
	t.Helper()
	eachDeploymentOn(t, promiseSeeds, check)
}

func eachDeploymentOn(t *testing.T, seeds uint64, check func(*testing.T, trialRun)) {
	t.Helper()
	for _, name := range []string{"alone", "controller"} {
		for seed := uint64(1); seed <= seeds; seed++ {
			t.Run(fmt.Sprintf("%s/seed=%d", name, seed), func(t *testing.T) {
				check(t, func(s *sim.Scenario) *sim.Result {
					return runLaw(t, s, sim.Flyball{NoController: name == "alone"}, seed)
				})
			})
		}
	}
}

func runLaw(t *testing.T, s *sim.Scenario, law sim.Law, seed uint64) *sim.Result {
	t.Helper()
	r, err := sim.Run(t.Context(), s, law, sim.Options{Seed: seed, Points: int(s.Duration()/sec) + 2})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func shareAtLeast(t *testing.T, what string, got, bound float64) {
	t.Helper()
	report(t, got >= bound, "%s: %.3f%%, promised at least %g%%", what, 100*got, 100*bound)
}

func shareAtMost(t *testing.T, what string, got, bound float64) {
	t.Helper()
	report(t, got <= bound, "%s: %.3f%%, promised at most %g%%", what, 100*got, 100*bound)
}

func p99Within(t *testing.T, o *sim.Outcome, target time.Duration) {
	t.Helper()
	report(t, o.P99 > 0 && o.P99 <= target.Seconds(), "p99: %.0fms, promised at most %v", 1000*o.P99, target)
}

func report(t *testing.T, kept bool, format string, args ...any) {
	t.Helper()
	if kept {
		t.Logf(format, args...)
	} else {
		t.Errorf("BROKEN "+format, args...)
	}
}

// stretch is a scenario cut short at one time, and scored from another.
func stretch(s sim.Scenario, phases int, from time.Duration) *sim.Scenario {
	s.Load, s.ScoreFrom = s.Load[:phases], from
	return &s
}

func TestPromiseAHandlerThatBurnsCPUIsRescued(t *testing.T) {
	testkit.Slow(t)
	const target, read, refuse = 200 * ms, 40 * time.Microsecond, 20 * time.Microsecond
	for _, c := range []struct {
		cores      float64
		work, call time.Duration
	}{{1, ms, 0}, {1, 4 * ms, 0}, {1, 20 * ms, 0}, {2, 4 * ms, 0}, {1, 2 * ms, 20 * ms}} {
		for _, load := range []float64{2, 5} {
			s := sim.Scenario{Policy: *onlyP99("burn", target), Service: sim.Service{
				Cores: c.cores, RunQueue: &sim.RunQueue{Read: read, Refuse: refuse},
				Work: []sim.Work{{Mean: c.work, Spread: 0.05}}, Dependency: sim.Dependency{Latency: c.call},
			}}
			capacity := s.Capacity()
			// The idle second lets the last requests finish, since those in flight at the end are not counted.
			s.Load = []sim.Phase{hold(capacity/2, 5*sec), hold(load*capacity, 15*sec), hold(capacity/2, 12*sec), hold(0, sec)}
			// What the cores can serve, once they have paid for refusing the rest.
			possible := (c.cores - load*capacity*(read+refuse).Seconds()) / (c.work - refuse).Seconds()
			t.Run(fmt.Sprintf("cores=%v,work=%v,call=%v,load=%vx", c.cores, c.work, c.call, load), func(t *testing.T) {
				eachDeployment(t, func(t *testing.T, run trialRun) {
					during, after := run(stretch(s, 2, 7*sec)), run(stretch(s, 4, 22*sec))
					shareAtLeast(t, "goodput from 2s into the overload", float64(during.Good)/during.Seconds/possible, 0.9)
					p99Within(t, &during.Outcome, target)
					shareAtLeast(t, "served from 2s after it", after.Share(after.Good), 0.99)
				})
			})
		}
	}
}

func TestPromiseAHealthyMixedServiceIsLeftAlone(t *testing.T) {
	testkit.Slow(t)
	s := &sim.Scenario{
		Policy: *onlyP99("mixed", sec), Load: []sim.Phase{hold(900, 120*sec)},
		Service: sim.Service{Instances: 6, Workers: 8, Work: []sim.Work{{Share: 95, Mean: 20 * ms, Spread: 1}, {Share: 5, Mean: 400 * ms, Spread: 0.5}}},
	}
	eachDeployment(t, func(t *testing.T, run trialRun) {
		r := run(s)
		shareAtMost(t, "refused", r.Share(r.Refused), 0.0002)
	})
}

func TestPromiseATargetOutOfReachCostsNothing(t *testing.T) {
	testkit.Slow(t)
	for name, service := range map[string]sim.Service{"the mean is over": pool(2, 8, 150*ms, 0.3), "the tail is over": pool(2, 8, 50*ms, 1)} {
		s := &sim.Scenario{Policy: *onlyP99("unreachable", 100*ms), Service: service}
		s.Load = []sim.Phase{hold(0.19*s.Capacity(), 900*sec)}
		t.Run(name, func(t *testing.T) {
			eachDeployment(t, func(t *testing.T, run trialRun) {
				r := run(s)
				shareAtMost(t, "refused", r.Share(r.Refused), 0.0002)
				reason := r.Timeline[len(r.Timeline)-1].GuardReason
				report(t, reason == wire.GuardOutOfReach, "the guard's reason: %s", reason)
			})
		})
	}
}

// beside puts an endpoint next to a quick one, which takes one of its eight threads.
func beside(other sim.Endpoint) *sim.Scenario {
	return &sim.Scenario{
		Policy: *onlyP99("quick", 200*ms), Service: pool(1, 8, 10*ms, 0.2), Load: []sim.Phase{hold(100, 200*sec)},
		Endpoints: []sim.Endpoint{other}, ScoreFrom: 20 * sec,
	}
}

func floodedSlowEndpoint(rate float64) sim.Endpoint {
	return sim.Endpoint{
		Name: "slow", Policy: onlyP99("slow", 3*sec), Work: []sim.Work{{Mean: sec, Spread: 0.1}},
		Load: []sim.Phase{hold(2, 20*sec), hold(rate, 180*sec)},
	}
}

func TestPromiseAFloodSparesItsNeighbourOnTheSameThreads(t *testing.T) {
	testkit.Slow(t)
	const left = 7 // slow requests a second
	for _, load := range []float64{2, 5} {
		t.Run(fmt.Sprintf("load=%vx", load), func(t *testing.T) {
			eachDeployment(t, func(t *testing.T, run trialRun) {
				r := run(beside(floodedSlowEndpoint(load * left)))
				quick, slow := &r.Endpoints[0], &r.Endpoints[1]
				shareAtLeast(t, "the quick endpoint's goodput", quick.Share(quick.Good), 0.99)
				shareAtLeast(t, "the slow one's, of what is left", float64(slow.Good)/r.Seconds/left, 0.8)
			})
		})
	}
}

func TestPromiseEndpointsThatShareNothingCostEachOtherNothing(t *testing.T) {
	testkit.Slow(t)
	flooded := floodedSlowEndpoint(24)
	flooded.Workers = 8
	busy := floodedSlowEndpoint(5)
	busy.Workers = 8
	quickFlooded := beside(busy)
	quickFlooded.Load = []sim.Phase{hold(100, 20*sec), hold(1600, 60*sec), hold(100, 120*sec)}
	// The quick endpoint suffers, and its neighbour holds the most time in flight, but is not the cause.
	slowDependency := beside(busy)
	slowDependency.Service.Dependency = sim.Dependency{Latency: 5 * ms, Spread: 0.2}
	slowDependency.Changes = []sim.Change{{At: 40 * sec, DependencyLatency: 300 * ms}}
	for name, c := range map[string]struct {
		scenario  *sim.Scenario
		bystander int
	}{"the slow one is flooded": {beside(flooded), 0}, "the quick one is flooded": {quickFlooded, 1}, "the quick one's dependency slows": {slowDependency, 1}} {
		t.Run(name, func(t *testing.T) {
			eachDeployment(t, func(t *testing.T, run trialRun) {
				r := run(c.scenario)
				unlimited := runLaw(t, c.scenario, sim.Unlimited{}, r.Seed)
				shareAtMost(t, "the other's lost goodput", 1-float64(r.Endpoints[c.bystander].Good)/float64(unlimited.Endpoints[c.bystander].Good), 0.01)
			})
		})
	}
}

// withSlowClients is a service that can finish 800 requests a second, and slow clients under the same policy.
func withSlowClients(rate, slowRate float64, work time.Duration, slow sim.SlowClients) *sim.Scenario {
	return &sim.Scenario{
		Policy: *onlyP99("api", 200*ms), Service: pool(1, 8, 10*ms, 0.3), Load: []sim.Phase{hold(40, 5*sec), hold(rate, 40*sec)},
		Endpoints: []sim.Endpoint{{
			Name: "slow", Load: []sim.Phase{hold(slowRate, 45*sec)}, Work: []sim.Work{{Mean: work}}, Clients: sim.Clients{Slow: slow},
		}},
	}
}

func TestPromiseSlowClientsGetNobodyRefused(t *testing.T) {
	testkit.Slow(t)
	for name, s := range map[string]*sim.Scenario{
		"readers": withSlowClients(40, 8, 10*ms, sim.SlowClients{Download: 2 * sec}),
		"uploads": withSlowClients(40, 4, 10*ms, sim.SlowClients{Upload: 600 * ms}),
	} {
		t.Run(name, func(t *testing.T) {
			eachDeployment(t, func(t *testing.T, run trialRun) {
				r := run(s)
				shareAtMost(t, "refused", r.Share(r.Refused), 0)
			})
		})
	}
}

func TestPromiseSlowUploadsDoNotHideAnOverload(t *testing.T) {
	testkit.Slow(t)
	s := withSlowClients(1600, 10, time.Microsecond, sim.SlowClients{Upload: 2 * sec})
	s.ScoreFrom = 7 * sec
	eachDeployment(t, func(t *testing.T, run trialRun) {
		r := run(s)
		p99Within(t, &r.Endpoints[0], 200*ms)
		shareAtLeast(t, "goodput", float64(r.Endpoints[0].Good)/r.Seconds/s.Capacity(), 0.9)
	})
}

func TestPromiseEnforcingAfterShadowRecoversInSeconds(t *testing.T) {
	testkit.Slow(t)
	s := &sim.Scenario{
		Policy: *onlyP99("shadowed", 200*ms), Service: pool(1, 8, 20*ms, 0.5), Load: []sim.Phase{hold(1.02*400, 300*sec)},
		Changes: []sim.Change{{At: 120 * sec, Mode: policy.Enforce}}, ScoreFrom: 120 * sec,
	}
	s.Policy.Mode = policy.Shadow
	eachDeployment(t, func(t *testing.T, run trialRun) {
		r := run(s)
		// No limiter can take back the queue that built up in shadow, so the time to drain it is given too.
		queue := r.Timeline[119].InFlight / s.Capacity()
		report(t, r.ViolationSeconds <= 4, "over the target: %ds, promised at most 4s (%.1fs of work was queued)", r.ViolationSeconds, queue)
		shareAtLeast(t, "goodput", float64(r.Good)/r.Seconds/s.Capacity(), 0.9)
	})
}

func TestPromiseACacheLikeServiceKeepsItsGoodput(t *testing.T) {
	testkit.Slow(t)
	s := &sim.Scenario{
		Policy:  *onlyP99("cache", 300*ms),
		Service: sim.Service{Workers: 16, Work: []sim.Work{{Share: 80, Mean: ms / 10}, {Share: 20, Mean: 100 * ms}}},
	}
	s.Load = []sim.Phase{hold(0.5*s.Capacity(), 6*sec), hold(2*s.Capacity(), 40*sec)}
	const seeds = 8 // a guard that misreads the first few answers does so in only some runs
	eachDeploymentOn(t, seeds, func(t *testing.T, run trialRun) {
		r := run(s)
		reference, err := sim.Clairvoyant(t.Context(), s, sim.Options{Seed: r.Seed})
		if err != nil {
			t.Fatal(err)
		}
		shareAtMost(t, "lost goodput", r.Lost(reference), 0.03)
	})
}

func TestPromiseHealthyServicesAreLeftAlone(t *testing.T) {
	testkit.Slow(t)
	laws := []Contender{{Name: "alone", Law: sim.Flyball{NoController: true}}, {Name: "controller", Law: sim.Flyball{}}}
	harm, err := MeasureHarm(t.Context(), Healthy(40, 1), laws, Options{Seeds: 1})
	if err != nil {
		t.Fatal(err)
	}
	for _, law := range harm.Laws {
		shareAtMost(t, law.Name+": refused on average", law.MeanRefused, 0.0002)
		shareAtMost(t, law.Name+": refused on the worst, "+law.WorstService, law.WorstRefused, 0.002)
	}
}
