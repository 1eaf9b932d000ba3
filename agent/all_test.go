package agent

import (
	"math"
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
