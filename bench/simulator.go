package main

import (
	"context"
	"fmt"
	"time"

	"github.com/flyball/flyball/bench/internal/scope"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/sim"
)

// simulatorRows has a load that is all admitted, which costs most, and one that is half refused.
func simulatorRows() (rows []row) {
	for _, load := range []float64{0.8, 2} {
		rows = append(rows, row{
			name: fmt.Sprintf("Simulator, one core, at %v x capacity", load), unit: "M requests/s", higherIsBetter: true, bound: 5, rounds: few,
			setup: func(*scope.T) []contender {
				return []contender{{"flyball", func(t *scope.T) float64 { return simulate(t, load) }}}
			},
		})
	}
	return rows
}

func simulate(t *scope.T, load float64) float64 {
	const capacity = 3200
	s := &sim.Scenario{
		Load:    []sim.Phase{{For: 20 * time.Minute, Rate: load * capacity}},
		Service: sim.Service{Instances: 4, Workers: 32, Work: []sim.Work{{Mean: 40 * time.Millisecond, Spread: 0.5}}},
		Policy: policy.Policy{
			Name:  "bench",
			Rate:  policy.Rate{Count: capacity, Period: time.Second},
			Adapt: &policy.Adapt{P99: policy.Duration(250 * time.Millisecond)},
		},
	}
	start := time.Now()
	result, err := sim.Run(context.Background(), s, sim.Flyball{}, sim.Options{Seed: 1})
	if err != nil {
		t.Fatalf("%v", err)
	}
	return float64(result.Offered) / 1e6 / time.Since(start).Seconds()
}
