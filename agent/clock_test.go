package agent

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/flyball/flyball/internal/handle"
	"github.com/flyball/flyball/limiter"
)

// startWrongBy starts an agent whose wall clock steps by this much straight afterwards.
func startWrongBy(t *testing.T, step time.Duration, policies ...string) *fixture {
	a := startWith(t, policies...)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.clock.unix -= step
	return a
}

func TestWindowsFollowTheWallClock(t *testing.T) {
	for step, wantLeft := range map[time.Duration]int{
		10 * time.Second:  1, // within the window
		40 * time.Second:  3, // into the next
		-50 * time.Second: 1, // back into the one before
		-25 * time.Hour:   1,
	} {
		for _, keys := range []string{"", ", key: caller", ", key: caller, exceptions: [{key: k, rate: 3/m}]"} {
			synctest.Test(t, func(t *testing.T) {
				time.Sleep(20 * time.Second) // a bubble starts at midnight
				l := startWrongBy(t, step, "name: p, rate: 3/m, algorithm: fixed_window, scope: instance"+keys).Limiter("p")
				l.core.Check(limiter.Request{Key: "k", Cost: 2}, l.clock.now()) // unseen by the agent, so before it follows
				l.touch()
				time.Sleep(time.Second)
				if v := l.Check(Request{Key: "k"}); int(v.Remaining)+1 != wantLeft || v.Refused() || v.Reset != 39*time.Second {
					t.Errorf("after a step of %v%s: %+v, want %d left until the minute ends", step, keys, v, wantLeft)
				}
			})
		}
	}
}

func TestBucketsAndLatenciesDoNotSeeTheWallClockStep(t *testing.T) {
	for _, step := range []time.Duration{time.Hour, -time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			l := startWrongBy(t, step, "name: p, rate: 1/s, burst: 10, scope: instance").Limiter("p")
			permit := mustAcquire(t, l, Request{Cost: 10})
			time.Sleep(2 * time.Second)
			permit.Done()
			wantAdmitted(t, 2, 10, l.Allow)
			if skew, latency := handle.Params(l).Skew, l.Stats().Latency.Sum; skew != step || latency != 2 {
				t.Errorf("after a step of %v: a skew of %v and a latency of %vs", step, skew, latency)
			}
		})
	}
}
