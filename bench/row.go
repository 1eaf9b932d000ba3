package main

import (
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/flyball/flyball/bench/internal/scope"
)

const (
	// turn is how long a contender runs in a round, where the row does not need longer.
	turn = 100 * time.Millisecond
	// patience is how long to wait for what should be quick.
	patience = 2 * time.Minute
)

// row is one comparison.
type row struct {
	name string
	unit string
	// higherIsBetter is for a throughput. Otherwise the figure is a cost.
	higherIsBetter bool
	// ratio is the target for flyball's figure divided by the best peer's, such as 0.5 for half its
	// cost. bound is the target for the figure itself. Either may be zero, for none.
	ratio, bound float64
	// rounds, if set, turns the number of rounds asked for into the number for this row.
	rounds func(asked int) int
	// setup starts what all rounds share. It returns flyball first, and then its peers, if any.
	setup func(t *scope.T) []contender
}

// few and once are rounds for a row that takes seconds.
func few(asked int) int { return (asked + 1) / 2 }
func once(int) int      { return 1 }

// contender is flyball, a peer or a baseline.
type contender struct {
	name string
	// measure takes one figure. What it starts with t is stopped before the next contender's turn.
	measure func(t *scope.T) float64
}

// result is a contender's figure in each round.
type result struct {
	name    string
	figures []float64
}

// run gives every contender a turn in each round, starting with a different one each time,
// so that a machine whose speed drifts favours none.
func (r *row) run(t *scope.T, rounds int) []result {
	if r.rounds != nil {
		rounds = r.rounds(rounds)
	}
	contenders := r.setup(t)
	results := make([]result, len(contenders))
	for round := range rounds {
		for place := range contenders {
			i := (round + place) % len(contenders)
			results[i].name = contenders[i].name
			runtime.GC()
			err := t.Try(func(t *scope.T) { results[i].figures = append(results[i].figures, contenders[i].measure(t)) })
			if err != nil {
				t.Fatalf("%s: %v", contenders[i].name, err)
			}
		}
	}
	return results
}

// nsPerOp makes a contender's measure from a Go benchmark.
func nsPerOp(benchmark func(*testing.B)) func(*scope.T) float64 {
	return func(t *scope.T) float64 {
		result := testing.Benchmark(benchmark)
		if result.N == 0 {
			t.Fatalf("the benchmark failed")
		}
		return float64(result.T.Nanoseconds()) / float64(result.N)
	}
}

// millisEach makes a contender's measure from a job, which it repeats for a turn.
func millisEach(job func() error) func(*scope.T) float64 {
	return func(t *scope.T) float64 {
		start, jobs := time.Now(), 0.0
		for ; jobs == 0 || time.Since(start) < turn; jobs++ {
			t.Must(job())
		}
		return time.Since(start).Seconds() * 1000 / jobs
	}
}

// quantile interpolates between the two nearest figures.
func quantile(q float64, figures []float64) float64 {
	sorted := slices.Sorted(slices.Values(figures))
	position := q * float64(len(sorted)-1)
	below := int(position)
	above := min(below+1, len(sorted)-1)
	return sorted[below] + (sorted[above]-sorted[below])*(position-float64(below))
}

func median(figures []float64) float64 { return quantile(0.5, figures) }
