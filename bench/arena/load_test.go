package main

import (
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flyball/flyball/sim"
)

const testTarget = 200 * time.Millisecond

// offer sends Poisson load on virtual time. The client may block on stop, which closes at the end.
func offer(t *testing.T, rate float64, length time.Duration, newClient func(stop <-chan struct{}) client) (seen requests) {
	synctest.Test(t, func(*testing.T) {
		stop := make(chan struct{})
		defer close(stop)
		planned := schedule([]sim.Phase{{For: length, Rate: rate}}, []endpoint{{"/", 1}}, 1)
		seen = startLoad(newClient(stop), planned).finish(length, testTarget)
	})
	return seen
}

// worker serves 100 requests a second, one at a time, and refuses any past room.
func worker(room int) func(<-chan struct{}) client {
	return func(stop <-chan struct{}) client {
		held, busy := make(chan struct{}, room), make(chan struct{}, 1)
		return func(string) outcome {
			select {
			case held <- struct{}{}:
			default:
				return refused
			}
			busy <- struct{}{}
			defer func() { <-busy; <-held }()
			select {
			case <-time.After(10 * time.Millisecond):
				return served
			case <-stop:
				return failed
			}
		}
	}
}

func TestLoadDoesNotWaitForASlowService(t *testing.T) {
	seen := offer(t, 200, 10*time.Second, worker(maxOutstanding))
	if n := len(seen); n < 1900 || n > 2100 || seen.lag() != 0 {
		t.Errorf("sent %d requests, %v behind; want about 2000, on time", n, seen.lag())
	}
	if goodput := seen.goodput(settling, 10*time.Second, testTarget); goodput != 0 {
		t.Errorf("goodput is %v/s behind a queue of seconds, want 0", goodput)
	}
	if p99 := seen.p99(); p99 < 4*time.Second {
		t.Errorf("p99 is %v, want it to show the five seconds of the queue", p99)
	}
}

func TestAShortQueueScoresItsCapacity(t *testing.T) {
	seen := offer(t, 200, 10*time.Second, worker(10))
	if goodput := seen.goodput(settling, 10*time.Second, testTarget); math.Abs(goodput-100) > 1 {
		t.Errorf("goodput is %v/s, want 100", goodput)
	}
	if p99 := seen.p99(); p99 < 90*time.Millisecond || p99 > 100*time.Millisecond {
		t.Errorf("p99 is %v, want the time of ten requests", p99)
	}
}

func TestLoadIsBounded(t *testing.T) {
	seen := offer(t, 2*maxOutstanding, time.Second, func(stop <-chan struct{}) client {
		return func(string) outcome {
			<-stop
			return failed
		}
	})
	if held, unsent := len(seen.with(unanswered)), len(seen.with(failed)); held != maxOutstanding || unsent != len(seen)-held {
		t.Errorf("of %d requests, %d were held and %d failed; want %d held and the rest failed", len(seen), held, unsent, maxOutstanding)
	}
}

func TestALateLoadCountsAgainstLatencyAndIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := startLoad(func(string) outcome { return served }, requests{{due: time.Second}})
		time.Sleep(1300 * time.Millisecond)
		seen := l.finish(2*time.Second, testTarget)
		if seen.p99() != 300*time.Millisecond || len(seen.inTime(testTarget)) != 0 {
			t.Errorf("p99 is %v with %d in time, want 300ms and none", seen.p99(), len(seen.inTime(testTarget)))
		}
		var table strings.Builder
		(&report{Healthy: []healthyResult{{Service: "s", Lag: seen.lag().Seconds()}}}).writeMarkdown(&table)
		if !strings.Contains(table.String(), "| s (load 300 ms behind) |") {
			t.Errorf("the table hides the lag:\n%s", &table)
		}
	})
}

func TestOnlyACollapsedServiceIsCutShort(t *testing.T) {
	o := options{calm: time.Second, overload: 4 * time.Second, fall: 3 * time.Second}
	for _, c := range []struct {
		room      int
		collapsed bool
		lasts     time.Duration
	}{
		{room: 10, lasts: 8 * time.Second},
		{room: 50, collapsed: true, lasts: 5 * time.Second}, // late, but with little in hand
		{room: maxOutstanding, collapsed: true, lasts: 4 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			stop := make(chan struct{})
			defer close(stop)
			l := startLoad(worker(c.room)(stop), schedule(o.phases(100, 2), []endpoint{{"/", 1}}, 1))
			_, collapsed := o.followOverload(l, 100, testTarget)
			if lasted := time.Since(l.start).Truncate(time.Second); collapsed != c.collapsed || lasted != c.lasts {
				t.Errorf("with room for %d: collapsed is %v after %v, want %v after %v", c.room, collapsed, lasted, c.collapsed, c.lasts)
			}
		})
	}
}
