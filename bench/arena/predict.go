package main

import (
	"context"
	"time"

	"github.com/flyball/flyball/bench/arena/internal/workload"
	"github.com/flyball/flyball/bench/internal/scope"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/sim"
)

// simulations is how many seeds a prediction is the mean of.
const simulations = 10

// simulated describes a service to the simulator. Its capacity and the cost of a refusal are measured
// without overload, and the rest is how the service is built: nothing is fitted to a result.
func simulated(s *service, capacity float64, refusal time.Duration) sim.Service {
	// each is the time that a request takes of one of n cores or threads.
	each := func(n int) time.Duration { return time.Duration(float64(n) * float64(time.Second) / capacity) }
	switch s.kind {
	case node:
		return sim.Service{Workers: 1, Work: []sim.Work{{Mean: each(1)}}}
	case gunicorn:
		threads := sim.Service{Workers: gunicornThreads}
		for _, e := range s.endpoints {
			threads.Work = append(threads.Work, sim.Work{Mean: time.Duration(e.weight * float64(each(gunicornThreads)))})
		}
		return threads
	case querying:
		return sim.Service{Workers: workload.PoolSize, Cores: 1, Work: []sim.Work{{Mean: each(1)}}}
	}
	// A request that is served is read and answered too, so it costs a refusal besides its work.
	server := sim.Service{Cores: float64(s.cores), RunQueue: &sim.RunQueue{Read: refusal}, Work: []sim.Work{{Mean: each(s.cores) - refusal}}}
	if s.kind == mixed {
		server.Dependency.Latency = workload.MixedWait
	}
	return server
}

// predict returns the simulator's figure for a result's Goodput, or nil if the contender is a peer.
func (a *arena) predict(t *scope.T, s *service, refusal time.Duration, measured *overloadResult) *float64 {
	law := map[string]sim.Law{flyball: sim.Flyball{NoController: true}, unlimited: sim.Unlimited{}}[measured.Contender]
	if law == nil {
		return nil
	}
	good := func(seed uint64, load ...sim.Phase) int64 {
		result, err := sim.Run(context.Background(), &sim.Scenario{
			Load:    append(load, sim.Phase{For: time.Second}), // in which the last answers come
			Service: simulated(s, measured.Capacity, refusal),
			Policy:  policy.Policy{Name: workload.Policy, Adapt: &policy.Adapt{P99: policy.Duration(s.target)}},
		}, law, sim.Options{Seed: seed})
		t.Must(err)
		return result.Good
	}
	phases := a.phases(measured.Capacity, measured.Load)
	calm, overload := phases[0], phases[1]
	var inOverload int64
	for i := range uint64(simulations) {
		inOverload += good(a.seed+i, calm, overload) - good(a.seed+i, calm)
	}
	return new(float64(inOverload) / simulations / (measured.Capacity * a.overload.Seconds()))
}
