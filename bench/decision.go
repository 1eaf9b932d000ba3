package main

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/flyball/flyball/bench/internal/scope"
)

// decider makes one goroutine's function for deciding a request.
type decider func() func() bool

func shared(decide func() bool) decider { return func() func() bool { return decide } }

// entrant starts a limiter.
type entrant struct {
	name  string
	start func(*scope.T) decider
}

// decision is a comparison of the time that one request takes, with no socket in the way.
type decision struct {
	name string
	// ratio is the target on one core.
	ratio   float64
	refused bool
	// twoCores adds a row in which two cores call the same limiter.
	twoCores bool
	// callers is the number of goroutines, if that is more than one for each core.
	callers  int
	entrants []entrant
}

func decisionRows(decisions ...decision) (rows []row) {
	for _, d := range decisions {
		rows = append(rows, row{name: d.name + ", one core", unit: "ns", ratio: d.ratio, setup: d.on(1)})
		if d.twoCores {
			rows = append(rows, row{name: d.name + ", two cores", unit: "ns", setup: d.on(2)})
		}
	}
	return rows
}

func (d decision) on(cores int) func(*scope.T) []contender {
	return func(*scope.T) (all []contender) {
		for _, e := range d.entrants {
			all = append(all, contender{e.name, func(t *scope.T) float64 { return d.time(t, e.start(t), cores) }})
		}
		return all
	}
}

// time fails if any decision is not the one that the row is about.
func (d decision) time(t *scope.T, start decider, cores int) float64 {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
	var wrong atomic.Int64
	callers := max(d.callers, cores)
	ns := nsPerOp(func(b *testing.B) {
		var running sync.WaitGroup
		for range callers {
			running.Go(func() {
				decide := start()
				for range b.N / callers {
					if decide() == d.refused {
						wrong.Add(1)
					}
				}
			})
		}
		running.Wait()
	})(t)
	if wrong.Load() > 0 {
		t.Fatalf("%d decisions went the wrong way", wrong.Load())
	}
	return ns
}
