package limiter_test

import (
	"math"
	"sync"
	"testing"
	"time"

	"github.com/flyball/flyball/limiter"
)

func guardOf(p *pool) limiter.GuardStatus { return p.limiter.Stats(p.now).Guard }

func TestGuardSaysWhatItIsDoing(t *testing.T) {
	p := newPool(guarded(t, 200*ms), 20, 20*ms)
	p.offer(500, 10*sec)
	g := guardOf(p)
	want(t, "at half load", g.State.String()+" "+g.Reason.String(), "calm headroom")
	if g.Baseline < 19*ms || g.Baseline > 21*ms {
		t.Errorf("the baseline of a 20ms service is %v", g.Baseline)
	}

	seen := map[string]bool{}
	p.offer(3000, sec)
	for range 6000 {
		p.offer(3000, 10*ms)
		g := guardOf(p)
		seen[g.State.String()+" "+g.Reason.String()] = true
	}
	if !seen["overloaded queueing"] || !seen["probing probe"] || seen["calm headroom"] {
		t.Errorf("a minute of overload showed %v", seen)
	}

	p.now += 2 * sec
	want(t, "two seconds after the last request", guardOf(p).State, limiter.GuardCalm)
}

func TestEveryGuardReasonIsExplained(t *testing.T) {
	labels := map[string]bool{}
	for _, r := range limiter.GuardReasons() {
		if r.Explain() == "" || labels[r.String()] {
			t.Errorf("%q has no sentence, or is not the only reason of that name", r)
		}
		labels[r.String()] = true
	}
}

func TestShadowTimesEveryRequestAndCountsOnlyTheExcess(t *testing.T) {
	l := mustNew(t, limiter.Params{Rule: limiter.Rule{Unlimited: true}, Target: 200 * ms, Shadow: true})
	p := newPool(l, 20, 20*ms)
	p.offer(500, 10*sec)
	s := p.offer(1250, 60*sec)
	stats := l.Stats(p.now)
	want(t, "the state", stats.Guard.State, limiter.GuardObserving)
	if share := float64(stats.Shadowed[limiter.Overloaded]) / s.requests(); math.Abs(share-0.2) > 0.03 {
		t.Errorf("it would have refused %.0f%% of a load that is a fifth too much", 100*share)
	}
	if stats.Guard.Baseline > 25*ms {
		t.Errorf("it learned a baseline of %v", stats.Guard.Baseline)
	}
	if stats.InFlight != len(p.running) {
		t.Errorf("%d are counted in flight, of %d", stats.InFlight, len(p.running))
	}
}

func TestAPausedRequestIsNotTimedButKeepsItsFixedPlace(t *testing.T) {
	l := mustNew(t, limiter.Params{Rule: limiter.Rule{Unlimited: true}, Target: 200 * ms, Concurrency: 1})
	ticket, _ := l.Acquire(limiter.Request{}, 0)
	l.Pause(&ticket, 10*ms)
	l.Pause(&ticket, sec)
	_, v := l.Acquire(limiter.Request{}, sec)
	want(t, "a second request", v.Reason, limiter.OverConcurrency)
	l.Resume(&ticket, 5*sec)
	l.Resume(&ticket, 5*sec+5*ms)
	l.Pause(&ticket, 5*sec+20*ms)
	l.Done(&ticket, 9*sec)
	if stats := l.Stats(9 * sec); math.Abs(stats.Latency.Sum-0.03) > 1e-9 || stats.InFlight != 0 {
		t.Errorf("it took %vs, and left %d in flight", stats.Latency.Sum, stats.InFlight)
	}
}

func TestGuardKeepsAServiceBusyThroughBunchedArrivals(t *testing.T) {
	const bunch, capacity = 10, 80
	p := newPool(guarded(t, 1500*ms), 4, 50*ms)
	admitted := 0.0
	for p.now < 5*time.Minute {
		at := p.now
		for range bunch {
			admitted += total(p.offer(1e9, 1))
			p.now = at
		}
		p.now += seconds(p.random.ExpFloat64() * bunch / (2 * capacity))
	}
	if share := admitted / (capacity * p.now.Seconds()); share < 0.9 {
		t.Errorf("it served %.0f%% of capacity", 100*share)
	}
}

// The race detector is what this is for: guards that complain of one another, join and leave.
func TestNeighboursMayBeUsedAtOnce(t *testing.T) {
	var neighbours limiter.Neighbours
	var running sync.WaitGroup
	for range 4 {
		l := guarded(t, 20*ms)
		running.Go(func() {
			p := newPool(l, 4, 30*ms)
			for range 20 {
				l.Join(&neighbours)
				if total(p.offer(200, sec)) == 0 {
					t.Error("a guard admitted nothing for a second")
				}
				l.Join(nil)
			}
		})
	}
	running.Wait()
}

func TestARequestThatAwaitsItsTurnIsNotInFlightUnderTheGuard(t *testing.T) {
	l := mustNew(t, limiter.Params{Rule: limiter.Rule{Algorithm: limiter.LeakyBucket, Rate: 50, Burst: 1000}, Target: 200 * ms})
	// After a burst, one comes as each leaves. Hundreds wait, but the service only ever has one.
	var waiting []*limiter.Ticket
	arrive := func(now time.Duration) {
		ticket, v := l.Acquire(limiter.Request{MaxWait: limiter.Forever}, now)
		if v.Refused() {
			t.Fatalf("at %v a request was refused for %v, with %d awaiting their turns", now, v.Reason, len(waiting))
		}
		waiting = append(waiting, &ticket)
	}
	for range 500 {
		arrive(0)
	}
	for range 1000 {
		next, turn := waiting[0], waiting[0].Start
		waiting = waiting[1:]
		l.Resume(next, turn)
		l.Done(next, turn+5*ms)
		arrive(turn + 5*ms)
	}
	stats := l.Stats(20 * sec)
	want(t, "in flight under a fixed cap", stats.InFlight, len(waiting))
	want(t, "the baseline", stats.Guard.Baseline.Round(ms), 5*ms)
}
