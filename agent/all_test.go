package agent

import (
	"math"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestAWaitUnderOnePolicyIsLatencyUnderNone(t *testing.T) {
	for waits := range 3 {
		synctest.Test(t, func(t *testing.T) {
			a := startWith(t, "name: slow, rate: 1/s, queue: {size: 5, timeout: 10s}", "name: a, rate: 9/s", "name: b, rate: 9/s")
			claims := []Claim{{Limiter: a.Limiter("slow")}, {Limiter: a.Limiter("a")}, {Limiter: a.Limiter("b")}}
			claims[0].Limiter.Allow()
			claims[0], claims[waits] = claims[waits], claims[0]
			permit, err := AcquireAll(t.Context(), claims...)
			if err != nil {
				t.Fatal(err)
			}
			time.Sleep(100 * time.Millisecond)
			permit.Done()
			for _, c := range claims {
				if s := c.Limiter.Stats(); s.InFlight != 0 || math.Abs(s.Latency.Sum-0.1) > 1e-6 {
					t.Errorf("claim %d waited: %s has %d in flight and a latency of %vs, want 0.1s", waits, c.Limiter.Name(), s.InFlight, s.Latency.Sum)
				}
			}
		})
	}
}

func TestAWaiterThatGivesUpRefundsNoLaterWindow(t *testing.T) {
	for _, algorithm := range []string{"fixed_window", "sliding_window"} {
		synctest.Test(t, func(t *testing.T) {
			a := startWith(t, "name: quota, rate: 10/m, algorithm: "+algorithm, "name: pool, concurrency: 1, queue: {size: 10, timeout: 60s}")
			quota, pool := a.Limiter("quota"), a.Limiter("pool")
			defer mustAcquire(t, pool, Request{}).Done()
			time.Sleep(55 * time.Second) // a bubble starts at midnight
			var waiters sync.WaitGroup
			for range 10 {
				waiters.Go(func() {
					if _, err := AcquireAll(t.Context(), Claim{Limiter: quota}, Claim{Limiter: pool}); err == nil {
						t.Error("a waiter was admitted")
					}
				})
			}
			time.Sleep(59 * time.Second)
			for quota.Allow() {
			}
			before, _ := quota.core.Usage(quota.clock.now())
			waiters.Wait()
			if after, _ := quota.core.Usage(quota.clock.now()); after != before {
				t.Errorf("the cost that a fleet is told of fell from %v to %v", before, after)
			}
			wantAdmitted(t, 0, 20, quota.Allow)
		})
	}
}
