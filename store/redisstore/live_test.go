//go:build !race

// Reaching the limit takes prompt round trips, so `make test` runs this with the live tests: alone, and at full speed.

package redisstore

import (
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/testserver"
)

func TestLiveFleetAdmitsTheWholeLimit(t *testing.T) {
	eachFleet(t, func(t *testing.T, run func() float64) {
		if part := run(); part < 0.99 {
			t.Errorf("%.2f%% of the limit was admitted", 100*part)
		}
	})
}

func TestLiveABusyAgentDoesNotBlameRedis(t *testing.T) {
	const connections, work = 2000, 100 * time.Microsecond
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	m := join(t, open(t, Config{URL: testserver.StartRedis(t).URL, Timeout: DefaultTimeout}), "p", bucket(5))
	var decisions atomic.Int64
	var callers sync.WaitGroup
	ends := time.Now().Add(3 * time.Second)
	for range connections {
		callers.Go(func() {
			for time.Now().Before(ends) {
				for began := time.Now(); time.Since(began) < work; {
					continue // the handler's work, which holds the core
				}
				m.admitted(strconv.FormatInt(decisions.Add(1), 10), 1)
				runtime.Gosched() // as for the connection's next request
			}
		})
	}
	callers.Wait()
	t.Logf("%d of %d decisions fell back", m.fallbacks(), decisions.Load())
	if 100*m.fallbacks() >= uint64(decisions.Load()) {
		t.Error("that is not under 1%")
	}
}
