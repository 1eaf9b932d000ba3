package main

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flyball/flyball/bench/internal/scope"
)

const (
	// decisionTurn holds tens of thousands of the slowest decisions.
	decisionTurn = 40 * time.Millisecond
	// lap is how many decisions share one look at the clock.
	lap = 256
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
	rounds   func(asked int) int // as in a row
	entrants []entrant
}

func decisionRows(decisions ...decision) (rows []row) {
	for _, d := range decisions {
		rows = append(rows, row{name: d.name, unit: "ns", ratio: d.ratio, rounds: d.rounds, setup: d.on(1)})
		if d.twoCores {
			rows = append(rows, row{name: d.name + ", two cores", unit: "ns", rounds: d.rounds, setup: d.on(2)})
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
	runtime.GC() // of what the setup left
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
	var made, wrong atomic.Int64
	var running sync.WaitGroup
	began := time.Now()
	for range max(d.callers, cores) {
		running.Go(func() {
			for decide := start(); time.Since(began) < decisionTurn; made.Add(lap) {
				for range lap {
					if decide() == d.refused {
						wrong.Add(1)
					}
				}
			}
		})
	}
	running.Wait()
	took := time.Since(began)
	if wrong.Load() > 0 || made.Load() == 0 {
		t.Fatalf("%d of %d decisions went the wrong way", wrong.Load(), made.Load())
	}
	return float64(took) / float64(made.Load())
}
