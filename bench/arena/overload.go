package main

import (
	"fmt"
	"time"

	"github.com/flyball/flyball/bench/internal/scope"
	"github.com/flyball/flyball/sim"
)

const (
	// calmLoad is the share of capacity that is offered before and after an overload.
	calmLoad = 0.5
	// settling is how long a limiter is given to follow a change of load.
	settling = 2 * time.Second
	// A service whose goodput is under collapsedBelow for the last second of an overload has collapsed.
	collapsedBelow = 0.1
)

// overloadResult is of one contender on one service. Goodput is a share of capacity.
type overloadResult struct {
	Service   string  `json:"service"`
	Load      float64 `json:"load"`
	Contender string  `json:"contender"`
	Capacity  float64 `json:"capacity_per_second"`

	RefusedInCalm  float64 `json:"refused_in_calm"`
	Goodput        float64 `json:"goodput"`
	SettledGoodput float64 `json:"settled_goodput"`
	SettledP99     float64 `json:"settled_p99_seconds"`
	// Collapsed says that the service was killed before the load fell, so Recovered was not measured.
	Collapsed bool    `json:"collapsed"`
	Recovered float64 `json:"served_after_fall"`
	Lag       float64 `json:"lag_seconds"`
	// Simulated is the simulator's Goodput, for the contenders that it runs.
	Simulated *float64 `json:"simulated_goodput,omitempty"`
}

// phases are a calm, an overload of some times capacity, and a fall.
func (o *options) phases(capacity, times float64) []sim.Phase {
	return []sim.Phase{
		{For: o.calm, Rate: calmLoad * capacity},
		{For: o.overload, Rate: times * capacity},
		{For: o.fall, Rate: calmLoad * capacity},
	}
}

func (a *arena) runOverload(t *scope.T, s *service, contender string, times float64) overloadResult {
	capacity := a.capacity(t, s)
	rise, fall, end := a.calm, a.calm+a.overload, a.calm+a.overload+a.fall
	planned := schedule(a.phases(capacity, times), s.endpoints, a.seed)
	result := overloadResult{Service: s.name, Load: times, Contender: contender, Capacity: capacity}
	var seen requests
	t.Run(func(t *scope.T) {
		d := a.deploy(t, s, withTarget(contender, s))
		timeline := a.startTimeline(t, d)
		seen, result.Collapsed = a.followOverload(startLoad(d.client, planned), capacity, s.target)
		timeline.print(t, fmt.Sprintf("%s at %gx of %.0f/s, %s", s.name, times, capacity, contender), seen, s.target)
	})
	if !result.Collapsed {
		capacity = (capacity + a.capacity(t, s)) / 2 // the trial lies between the two measurements
		result.Capacity = capacity
	}
	calm, after := seen.between(0, rise), seen.between(fall+settling, end)
	result.RefusedInCalm = calm.with(refused).shareOf(calm)
	result.Goodput = seen.goodput(rise, fall, s.target) / capacity
	result.SettledGoodput = seen.goodput(rise+settling, fall, s.target) / capacity
	result.SettledP99 = seen.between(rise+settling, fall).p99().Seconds()
	result.Recovered = after.inTime(s.target).shareOf(after)
	result.Lag = seen.lag().Seconds()
	return result
}

// followOverload sends the load to its end, unless the service collapses.
func (o *options) followOverload(l *load, capacity float64, target time.Duration) (seen requests, collapsed bool) {
	// starved sends until the requests due before a time are answered or late, and judges their last second.
	starved := func(before time.Duration) bool {
		l.sendUntil(before + target)
		seen = l.soFar()
		return seen.goodput(before-time.Second, before, target) < collapsedBelow*capacity
	}
	fall := o.calm + o.overload
	// With work in hand for twice the overload's last second, no limiter could save that second.
	if starved(fall-time.Second) && float64(len(seen.with(unanswered))) > 2*capacity {
		return seen, true
	}
	if starved(fall) {
		return seen, true
	}
	return l.finish(fall+o.fall, target), false
}
