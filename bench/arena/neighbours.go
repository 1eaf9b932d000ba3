package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/flyball/flyball/bench/internal/scope"
	"github.com/flyball/flyball/sim"
)

// Two endpoints share gunicorn's threads, each under a policy of its own.
const (
	quickWork, quickTarget = 10 * time.Millisecond, 200 * time.Millisecond
	slowWork, slowTarget   = time.Second, 3 * time.Second
	// quickRate keeps one thread busy.
	quickRate = 100
	// Before its flood the slow endpoint gets slowCalm of the threads that are left, for long enough
	// to answer some requests. Then it gets slowFlood times them.
	slowCalm, slowFlood = 0.3, 5
	neighboursCalm      = 3 * time.Second
)

// neighboursResult gives the quick endpoint's goodput as a share of its requests, and the slow
// one's as a share of what the threads that are left could serve.
type neighboursResult struct {
	Controller   bool    `json:"controller"`
	Quick        float64 `json:"quick_goodput"`
	SettledQuick float64 `json:"settled_quick_goodput"`
	Slow         float64 `json:"slow_goodput"`
	SettledSlow  float64 `json:"settled_slow_goodput"`
	Lag          float64 `json:"lag_seconds"`
}

// runNeighbours floods the slow endpoint alone.
func (a *arena) runNeighbours(t *scope.T, controller bool) neighboursResult {
	quick, slow := waits(quickWork), waits(slowWork)
	left := (gunicornThreads - quickRate*quickWork.Seconds()) / slowWork.Seconds()
	rise, end := neighboursCalm, neighboursCalm+a.flood
	planned := slices.Concat(
		schedule([]sim.Phase{{For: end, Rate: quickRate}}, quick, a.seed),
		schedule([]sim.Phase{{For: rise, Rate: slowCalm * left}, {For: a.flood, Rate: slowFlood * left}}, slow, a.seed+1),
	)
	slices.SortFunc(planned, func(x, y request) int { return cmp.Compare(x.due, y.due) })

	var seen, quicks, slows requests
	t.Run(func(t *scope.T) {
		d := a.deploy(t, &service{kind: gunicorn, cores: 1, endpoints: quick}, setup{
			contender: flyball, controller: controller,
			policies: []string{p99Policy("quick", quickTarget), p99Policy("slow", slowTarget)},
			routes:   fmt.Sprintf("version: 1\nroutes: [{path: %s, policies: [quick]}, {path: %s, policies: [slow]}]", quick[0].path, slow[0].path),
		})
		timeline := a.startTimeline(t, d)
		seen = startLoad(d.client, planned).finish(end, slowTarget)
		quicks = seen.where(func(r *request) bool { return r.endpoint == quick[0] })
		slows = seen.where(func(r *request) bool { return r.endpoint == slow[0] })
		timeline.print(t, fmt.Sprint("the quick neighbour, controller ", controller), quicks, quickTarget)
		timeline.print(t, fmt.Sprint("the slow neighbour, controller ", controller), slows, slowTarget)
	})
	quickFrom := func(from time.Duration) float64 {
		due := quicks.between(from, end)
		return due.inTime(quickTarget).shareOf(due)
	}
	return neighboursResult{
		Controller: controller, Quick: quickFrom(rise), SettledQuick: quickFrom(rise + settling),
		Slow:        slows.goodput(rise, end, slowTarget) / left,
		SettledSlow: slows.goodput(rise+settling, end, slowTarget) / left,
		Lag:         seen.lag().Seconds(),
	}
}
