package guard

import (
	"slices"
	"testing"
	"time"
)

const (
	ms     = time.Millisecond
	target = 200 * ms
)

// endpoint is a Guard in front of workers that each take the same time over a request.
type endpoint struct {
	Guard
	now     time.Duration
	work    time.Duration
	free    []time.Duration // when each worker is
	flights []flight        // in the order that they end
}

type flight struct {
	place      Place
	start, end time.Duration
}

func newEndpoint(workers int, work time.Duration) *endpoint {
	e := &endpoint{work: work, free: make([]time.Duration, workers)}
	e.Configure(Config{Target: target}, 0)
	return e
}

// wait lets time pass, and the requests that end in it finish.
func (e *endpoint) wait(d time.Duration) {
	e.now += d
	for len(e.flights) > 0 && e.flights[0].end <= e.now {
		f := e.flights[0]
		e.flights = e.flights[1:]
		e.Leave(f.end)
		e.Sample(f.place, f.end-f.start, f.end)
	}
}

// burst offers requests at one instant, and returns how many were refused.
func (e *endpoint) burst(n int) (refused int) {
	for range n {
		admitted := e.Admits(0, e.now)
		if !admitted {
			refused++
		}
		if admitted || e.state == Observing {
			worker := slices.Index(e.free, slices.Min(e.free))
			e.free[worker] = max(e.free[worker], e.now) + e.work
			e.flights = append(e.flights, flight{e.Enter(!admitted, e.now), e.now, e.free[worker]})
		}
	}
	return refused
}

// offer sends evenly spaced requests, and returns the share refused.
func (e *endpoint) offer(perSecond int, d time.Duration) float64 {
	gap, refused := time.Second/time.Duration(perSecond), 0
	for range d / gap {
		e.wait(gap)
		refused += e.burst(1)
	}
	return float64(refused) / float64(d/gap)
}

// hang puts requests in flight that never end.
func (e *endpoint) hang(n int) {
	for range n {
		e.Enter(false, e.now)
	}
}

func (e *endpoint) is(t *testing.T, when string, state State, reason Reason) {
	t.Helper()
	if s := e.Status(e.now); s.State != state || s.Reason != reason {
		t.Errorf("%s: it is %v (%v) with a cap of %.1f, want %v (%v)", when, s.State, s.Reason, s.Cap, state, reason)
	}
}
