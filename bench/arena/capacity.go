package main

import (
	"fmt"
	"time"

	"github.com/flyball/flyball/bench/arena/internal/workload"
	"github.com/flyball/flyball/bench/internal/scope"
)

const (
	// capacityLasts is how long a measurement is used for, since a machine's speed drifts.
	// One taken after a trial serves for the next.
	capacityLasts = 2 * time.Second
	// warmUp lets connections open and pools fill before a closed loop is counted.
	warmUp = 200 * time.Millisecond
)

type capacity struct {
	perSecond float64
	at        time.Time
}

// capacity is the requests a second that a service answers with no limiter, measured lately.
func (a *arena) capacity(t *scope.T, s *service) float64 {
	if time.Since(a.capacities[s.name].at) > capacityLasts {
		perSecond := a.closedLoop(t, s, setup{contender: unlimited}, served, 800*time.Millisecond)
		a.capacities[s.name] = capacity{perSecond, time.Now()}
	}
	return a.capacities[s.name].perSecond
}

// refusalCost is the time of one core that flyball takes to read a request and refuse it.
func (a *arena) refusalCost(t *scope.T, s *service) time.Duration {
	refuseAll := setup{contender: flyball, policies: []string{fmt.Sprintf("{name: %s, rate: 1/h}", workload.Policy)}}
	oneCore := *s
	oneCore.cores, oneCore.clients = 1, 32
	return time.Duration(float64(time.Second) / a.closedLoop(t, &oneCore, refuseAll, refused, 300*time.Millisecond))
}

// closedLoop is keepBusy for a fresh copy of a service.
func (a *arena) closedLoop(t *scope.T, s *service, with setup, want outcome, length time.Duration) (perSecond float64) {
	t.Run(func(t *scope.T) {
		perSecond = keepBusy(t, s, a.deploy(t, s, with).client, want, length)
	})
	return perSecond
}

// keepBusy asks again as soon as it is answered, and returns the outcomes of one kind a second.
func keepBusy(t *scope.T, s *service, send client, want outcome, length time.Duration) (perSecond float64) {
	start, end := time.Now(), warmUp+length
	counts := make(chan float64, s.clients)
	for first := range s.clients {
		go func() {
			count := 0.0
			for turn := first; time.Since(start) < end; turn++ {
				e, sent := s.endpoints[turn%len(s.endpoints)], time.Since(start)
				if send(e.path) != want {
					continue
				}
				// A request that straddles an edge of the window counts in part.
				ended := time.Since(start)
				count += e.weight * float64(max(0, min(ended, end)-max(sent, warmUp))) / float64(ended-sent)
			}
			counts <- count
		}()
	}
	patience := time.After(time.Minute)
	for range s.clients {
		select {
		case count := <-counts:
			perSecond += count / length.Seconds()
		case <-patience:
			t.Fatalf("%s stopped answering", s.name)
		}
	}
	if perSecond == 0 {
		t.Fatalf("%s gave none of the answers expected", s.name)
	}
	return perSecond
}
