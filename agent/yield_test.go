package agent

import (
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flyball/flyball/policy"
)

func TestRequestsThatWaitForTheSchedulerAreInFlight(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	a, err := New(t.Context(), Config{
		Registerer: prometheus.NewRegistry(),
		Policies:   []policy.Policy{{Name: "burn", Adapt: &policy.Adapt{P99: policy.Duration(time.Minute)}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer a.Close()

	// None of these ever blocks, so each would run to its end before the next began.
	const requests = 50
	l, inFlight := a.Limiter("burn"), make(chan int, requests)
	var running sync.WaitGroup
	for range requests {
		running.Go(func() {
			permit, _ := l.Acquire(t.Context(), Request{})
			inFlight <- l.Stats().InFlight
			// Now and then Go hands a yield straight back. The work is long enough for the next request to try again.
			for began := time.Now(); time.Since(began) < yieldEvery; {
				_ = l.Name()
			}
			permit.Done()
		})
	}
	running.Wait()
	most := 0
	for range requests {
		most = max(most, <-inFlight)
	}
	if most < 10 {
		t.Errorf("the guard saw at most %d of %d waiting requests", most, requests)
	}
}
