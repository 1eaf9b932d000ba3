package main

import (
	"github.com/flyball/flyball/bench/internal/scope"
	"github.com/flyball/flyball/sim"
)

// healthyLoad is a share of capacity at which queues form by chance, and drain by themselves.
const healthyLoad = 0.75

type healthyResult struct {
	Service  string  `json:"service"`
	Requests int     `json:"requests"`
	Refused  float64 `json:"refused"`
	P99      float64 `json:"p99_seconds"`
	Lag      float64 `json:"lag_seconds"`
}

// runHealthy finds what flyball refuses of a load that the service can bear.
func (a *arena) runHealthy(t *scope.T, s *service) healthyResult {
	planned := schedule([]sim.Phase{{For: a.healthy, Rate: healthyLoad * a.capacity(t, s)}}, s.endpoints, a.seed)
	var seen requests
	t.Run(func(t *scope.T) {
		d := a.deploy(t, s, withTarget(flyball, s))
		timeline := a.startTimeline(t, d)
		seen = startLoad(d.client, planned).finish(a.healthy, s.target)
		timeline.print(t, s.name+", healthy", seen, s.target)
	})
	return healthyResult{
		Service: s.name, Requests: len(seen), Refused: seen.with(refused).shareOf(seen),
		P99: seen.p99().Seconds(), Lag: seen.lag().Seconds(),
	}
}
