package limiter_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/verdict"
	"github.com/flyball/flyball/limiter"
)

// guarded is a limiter with a guard and no rate.
func guarded(t *testing.T, target time.Duration) *limiter.Limiter {
	return mustNew(t, limiter.Params{Rule: limiter.Rule{Unlimited: true}, Target: target})
}

// holds checks that a stretch of overload was served near capacity and within the target.
func holds(t *testing.T, when string, s served, capacity float64, target time.Duration) {
	t.Helper()
	if total(s) < 0.95*capacity || s.p99() > target {
		t.Errorf("%s: served %.0f of a possible %.0f, with p99 %v", when, total(s), capacity, s.p99())
	}
}

func TestGuardLeavesCalmTrafficAlone(t *testing.T) {
	for _, workers := range []int{4, 16, 200} {
		capacity := float64(workers) * 50
		s := newPool(guarded(t, 200*ms), workers, 20*ms).offer(0.7*capacity, seconds(100_000/capacity))
		if refused := 1 - s.share(limiter.Request{}); refused > 0.001 {
			t.Errorf("%d workers at 70%%: refused %.2f%%", workers, 100*refused)
		}
	}
}

func TestGuardHoldsTheTargetAsLoadAndCapacityChange(t *testing.T) {
	const target = 200 * ms
	p := newPool(guarded(t, target), 20, 20*ms)
	p.offer(700, 10*sec)
	p.offer(3000, sec)
	holds(t, "a second into a surge", p.offer(3000, 5*sec), 5000, target)
	p.free = p.free[:5]
	p.offer(3000, 2*sec)
	holds(t, "with a quarter of the workers", p.offer(3000, 10*sec), 2500, target)
	p.free = append(p.free, make([]time.Duration, 35)...)
	p.offer(3000, 3*sec)
	holds(t, "with twice the workers", p.offer(3000, 5*sec), 10_000, target)
}

func TestALongOverloadKeepsAShortQueue(t *testing.T) {
	p := newPool(guarded(t, 2*sec), 10, 100*ms)
	p.offer(300, 2*time.Hour)
	holds(t, "after two hours", p.offer(300, 10*time.Minute), 60_000, 500*ms)
}

func TestGuardGrowsFromALowStart(t *testing.T) {
	for seed := range uint64(seeds) {
		p := newPool(guarded(t, 500*ms), 2000, 100*ms).seeded(seed)
		p.offer(15_000, 3*sec)
		if s := p.offer(15_000, sec); s.share(limiter.Request{}) < 0.99 {
			t.Errorf("seed %d: three seconds in, it admits %.0f%%", seed, 100*s.share(limiter.Request{}))
		}
	}
}

func TestGuardStopsSheddingForASlowDependency(t *testing.T) {
	for _, slow := range []time.Duration{130 * ms, sec} {
		p := newPool(guarded(t, 200*ms), 20, 20*ms)
		p.offer(500, 10*sec)
		p.outside = slow
		p.offer(500, 30*sec)
		if s := p.offer(500, time.Minute); s.share(limiter.Request{}) < 0.99 {
			t.Errorf("%v: it admits %.1f%% with nothing congested", slow, 100*s.share(limiter.Request{}))
		}
		p.outside = 0
		p.offer(3000, 30*sec)
		holds(t, "overloaded once the dependency is back", p.offer(3000, 10*sec), 10_000, 200*ms)
	}
}

func TestGuardStartedBesideASlowDependencySoonStopsShedding(t *testing.T) {
	admitted := 0.0
	for seed := range uint64(seeds) {
		p := newPool(guarded(t, 200*ms), 100, 400*ms).seeded(seed)
		admitted += p.offer(20, time.Minute).share(limiter.Request{}) / seeds
	}
	if admitted < 0.85 {
		t.Errorf("it admitted %.0f%% in its first minute, with nothing congested", 100*admitted)
	}
}

func TestProbesFollowTheWallClock(t *testing.T) {
	run := func(start, skew time.Duration) [verdict.Reasons]uint64 {
		l, err := limiter.New(limiter.Params{Rule: limiter.Rule{Unlimited: true}, Target: 200 * ms, Skew: skew}, start)
		if err != nil {
			t.Fatal(err)
		}
		p := newPool(l, 10, 20*ms)
		p.now = start
		p.offer(1000, 30*sec)
		return l.Stats(p.now).Requests
	}
	const step = 1234 * ms
	right := run(time.Hour, 0)
	want(t, "verdicts once the step is known", run(time.Hour-step, step), right)
	if run(time.Hour-step, 0) == right {
		t.Error("the wall clock makes no difference")
	}
}

func TestNoLatenciesBreakTheGuard(t *testing.T) {
	testkit.Slow(t)
	latencies := []time.Duration{0, 0, 1, ms, 50 * ms, 5 * sec, time.Hour}
	for seed := range uint64(49) {
		r := rand.New(rand.NewPCG(seed, 5))
		l := guarded(t, 200*ms)
		var now time.Duration
		var tickets []limiter.Ticket
		for range 200 {
			for range r.IntN(100) {
				ticket, _ := l.Acquire(limiter.Request{}, now)
				tickets = append(tickets, ticket)
			}
			now += latencies[r.IntN(1+int(seed)%len(latencies))]
			for range r.IntN(len(tickets) + 1) {
				l.Done(&tickets[0], now)
				tickets = tickets[1:]
			}
			g, least := l.Stats(now).Guard, 2.0
			if g.State == limiter.GuardProbing {
				least = 1
			}
			if !(g.Cap >= least) || math.IsInf(g.Cap, 0) {
				t.Fatalf("seed %d: the guard is %+v", seed, g)
			}
		}
		for i := range tickets {
			l.Drop(&tickets[i], now)
		}
		p := newPool(l, 10, 20*ms)
		p.now = now
		// Under overload only a probe can correct the baseline, and probes are spaced by it.
		p.offer(1000, time.Minute+60*l.Stats(now).Guard.Baseline)
		holds(t, "sixty baselines later", p.offer(1000, 30*sec), 15_000, 200*ms)
	}
}
