package limiter_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/flyball/flyball/limiter"
)

// naive is each algorithm written the slow, obvious way: from a log of everything admitted.
type naive struct {
	rule limiter.Rule
	log  []event
}

type event struct {
	at   time.Duration
	cost float64
}

func (n *naive) taken(now time.Duration) (taken float64) {
	if !n.rule.Algorithm.Windowed() {
		var since float64
		for i := len(n.log) - 1; i >= 0; i-- {
			since += n.log[i].cost
			taken = max(taken, since-n.rule.Rate*(now-n.log[i].at).Seconds())
		}
		return taken
	}
	window := n.rule.Window
	for _, e := range n.log {
		switch age := now/window - e.at/window; {
		case age == 0:
			taken += e.cost
		case age == 1 && n.rule.Algorithm == limiter.SlidingWindow:
			taken += e.cost * (1 - float64(now%window)/float64(window))
		}
	}
	return taken
}

func randomRule(r *rand.Rand) limiter.Rule {
	rule := quota(algorithms()[r.IntN(4)], float64(3+r.IntN(300)), time.Duration(1+r.IntN(2000))*ms)
	rule.Burst = float64(3 + r.IntN(300))
	return rule
}

// step moves a clock as real ones move: mostly a little, sometimes not at all, far, or backwards.
func step(r *rand.Rand, now time.Duration) time.Duration {
	switch n := r.IntN(200); {
	case n == 0:
		return now + time.Duration(r.Int64N(int64(10*sec)))
	case n < 4:
		return max(0, now-time.Duration(r.Int64N(int64(100*ms))))
	case n < 100:
		return now
	}
	return now + time.Duration(r.Int64N(int64(10*ms)))
}

// Agreeing with the reference both ways shows that nothing extra is admitted and nobody is starved.
func TestEachAlgorithmAgreesWithANaiveOne(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 1))
		p := limiter.Params{Rule: randomRule(r), MaxKeys: r.IntN(2) * 10}
		l, ref := mustNew(t, p), naive{rule: p.Rule}
		clock := time.Duration(r.IntN(2)) * 1_800_000_000 * sec // near zero, or a Unix time
		var now time.Duration
		for i := range 500 {
			clock = step(r, clock)
			now = max(now, clock)
			if i%50 == 0 {
				mustSwap(t, l, p, clock)
			}
			req := limiter.Request{Key: "k", Cost: float64(1 + r.IntN(3)), MaxWait: limiter.Forever}
			spare := p.Rule.Capacity() - ref.taken(now) - req.Cost
			v := l.Check(req, clock)
			if math.Abs(spare) > 1e-6 && v.Refused() != (spare < 0) {
				t.Fatalf("seed %d, %+v, call %d: %+v with %v to spare", seed, p.Rule, i, v, spare)
			}
			if !v.Refused() {
				ref.log = append(ref.log, event{now, req.Cost})
				if left := ref.taken(now + v.Reset); left > 1e-6 {
					t.Fatalf("seed %d, %+v: %v is still taken after Reset", seed, p.Rule, left)
				}
				continue
			}
			fits := func(at time.Duration) float64 { return p.Rule.Capacity() - ref.taken(at) - req.Cost }
			if fits(now+v.Wait) < -1e-6 || v.Wait > ms && fits(now+v.Wait-ms) > 1e-6 {
				t.Fatalf("seed %d, %+v: Wait %v is not when the request fits", seed, p.Rule, v.Wait)
			}
		}
	}
}

// Over any span, a token bucket admits at most its largest burst plus what its rates earned.
func TestTokenBucketKeepsItsBoundAcrossSwaps(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 2))
		const largest = 1000
		rate := 100.0
		l := mustNew(t, bucket(rate, largest))
		var clock, now time.Duration
		var owed float64
		for range 2000 {
			clock = step(r, clock)
			if clock > now {
				owed, now = max(0, owed-rate*(clock-now).Seconds()), clock
				l.Tidy(now) // so that the limiter has seen the latest time
			}
			if r.IntN(20) == 0 {
				rate = float64(r.IntN(3) * r.IntN(1000))
				mustSwap(t, l, bucket(rate, float64(1+r.IntN(largest))), clock)
			}
			for range r.IntN(20) {
				if allow(l, clock) {
					owed++
				}
			}
			if owed > largest+1e-6 {
				t.Fatalf("seed %d: %v over what was earned", seed, owed)
			}
		}
	}
}

// However the rule is changed, one instant yields no more than the first allowance and any raise
// of a window's count or a leaky bucket's queue; and a caller who waits as told is served.
func TestSwappingNeitherRefillsNorStarves(t *testing.T) {
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 3))
		p := limiter.Params{Rule: randomRule(r), MaxKeys: r.IntN(2) * 10}
		l := mustNew(t, p)
		now := time.Duration(r.Int64N(int64(time.Hour)))
		total, granted, owed := 0, p.Rule.Capacity(), 0.0
		for range 20 {
			total += admitted(l, "k", 400, now)
			old := p.Rule
			p.Rule = randomRule(r)
			longerQueue := old.Algorithm == limiter.LeakyBucket && p.Rule.Algorithm == limiter.LeakyBucket
			if longerQueue || old.Algorithm.Windowed() && p.Rule.Algorithm.Windowed() && old.Window == p.Rule.Window {
				granted += max(0, p.Rule.Capacity()-old.Capacity())
			}
			if longerQueue {
				owed += max(0, old.Capacity()-p.Rule.Capacity()) // a queue that is shortened must still drain
			}
			mustSwap(t, l, p, now)
		}
		if float64(total) > granted {
			t.Fatalf("seed %d: admitted %d at one instant; the allowance was %v", seed, total, granted)
		}
		v := l.Check(limiter.Request{Key: "k"}, now)
		if v.Refused() && (v.Wait > 2*p.Rule.Window+seconds((granted+owed+303)/p.Rule.Rate)+ms || l.Check(limiter.Request{Key: "k"}, now+v.Wait).Refused()) {
			t.Fatalf("seed %d, %+v: told to wait %v", seed, p.Rule, v.Wait)
		}
	}
}

func seconds(n float64) time.Duration { return time.Duration(n * 1e9) }

// A sliding window assumes that the window before was evenly filled, so a span of one window
// may hold up to twice the count, as with a fixed one; but no aligned window ever exceeds it.
func TestWindowsKeepTheirBoundAcrossSwaps(t *testing.T) {
	for seed := range uint64(100) {
		r := rand.New(rand.NewPCG(seed, 4))
		p := limiter.Params{Rule: quota(limiter.FixedWindow, 50, sec), MaxKeys: r.IntN(2) * 10}
		l := mustNew(t, p)
		counts := map[time.Duration]int{}
		var clock, now time.Duration
		for range 2000 {
			clock = step(r, clock)
			now = max(now, clock)
			if r.IntN(20) == 0 {
				p.Rule = quota(algorithms()[2+r.IntN(2)], float64(1+r.IntN(50)), sec)
				mustSwap(t, l, p, clock)
			}
			counts[now/sec] += admitted(l, "k", 3, clock)
			if counts[now/sec] > 50 {
				t.Fatalf("seed %d: %d in one window", seed, counts[now/sec])
			}
		}
	}
}
