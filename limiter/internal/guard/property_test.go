package guard

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// caller does at random whatever a limiter may do to a Guard, and keeps its own books.
type caller struct {
	Guard
	all             *Neighbours
	config          Config
	working, paused []flight
	streams         int
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// some removes a random number of the oldest flights, and returns them.
func some(r *rand.Rand, from *[]flight, most int) []flight {
	n := r.IntN(min(len(*from), most) + 1)
	taken := slices.Clone((*from)[:n])
	*from = (*from)[n:]
	return taken
}

func (c *caller) act(r *rand.Rand, now time.Duration) {
	switch n := r.IntN(200); {
	case n < 90:
		for range r.IntN(30) {
			c.arrive(pick(r, 0, 0, 0, 5.0, -5.0), now)
		}
	case n < 150 && c.config.Streams:
		for _, f := range some(r, &c.working, 20) {
			bulk := c.Weigh(pick(r, 1, 100, 1e12))
			c.Carry(bulk)
			c.FirstToken(f.place, bulk, now-f.start, now)
			c.streams++
		}
	case n < 170 && c.streams > 0:
		for range 1 + r.IntN(c.streams) {
			c.End()
			c.streams--
		}
	case n < 180:
		for _, f := range some(r, &c.working, 20) {
			c.Leave(now)
			if n < 170 { // the rest are dropped
				c.Sample(f.place, now-f.start, now)
			}
		}
	case n < 188:
		for _, f := range some(r, &c.working, 5) {
			c.Leave(now)
			c.paused = append(c.paused, f)
		}
	case n < 197:
		for _, f := range some(r, &c.paused, 10) {
			c.Return()
			c.working = append(c.working, f)
		}
	case n < 199:
		c.config = Config{
			Target: pick(r, 0, 1, ms, target, target, target, math.MaxInt64), Budget: pick(r, 0, 1, target/2),
			Streams: r.IntN(3) == 0, Shadow: r.IntN(4) == 0, Skew: pick(r, 0, time.Hour, -time.Hour),
		}
		c.Configure(c.config, now)
	default:
		c.Join(pick(r, c.all, c.all, nil), now)
	}
}

func (c *caller) arrive(headroom float64, now time.Duration) {
	admitted := c.config.Target == 0 || c.Admits(headroom, now)
	if admitted || c.config.Shadow {
		c.working = append(c.working, flight{place: c.Enter(!admitted, now), start: now})
	}
}

// fault says what is wrong with the Guard, if anything.
func (c *caller) fault(now time.Duration) string {
	s, least := c.Status(now), float64(leastCap)
	if s.Reason == Probe || s.Reason == Neighbour || c.config.Streams {
		least = 1
	}
	switch {
	case c.inFlight != len(c.working) || c.excess < 0 || c.excess > c.inFlight || c.batch.streams != c.streams || c.bulk != 0:
		return "the count in flight is wrong"
	case c.config.Target == 0:
		return ""
	case math.IsNaN(s.Cap) || math.IsInf(s.Cap, 0) || s.Cap < least || s.Baseline < 0:
		return "the cap or the baseline is out of range"
	case c.config.Shadow != (s.State == Observing):
		return "the state does not match the mode"
	}
	return ""
}

func TestNoSequenceOfCallsBreaksAGuard(t *testing.T) {
	gaps := []time.Duration{0, 1, ms, 5 * ms, 20 * ms, 100 * ms, time.Second, time.Hour}
	var reasons [Reasons]int
	for seed := range uint64(64) {
		r, all := rand.New(rand.NewPCG(seed, 1)), &Neighbours{}
		var now time.Duration
		callers := make([]caller, 3)
		for i := range callers {
			c := &callers[i]
			c.all, c.config = all, Config{Target: target}
			c.Configure(c.config, now)
			c.Join(all, now)
		}
		for step := range 4000 {
			now += pick(r, gaps[:1+int(seed)%len(gaps)]...)
			c := &callers[r.IntN(len(callers))]
			c.act(r, now)
			if fault := c.fault(now); fault != "" {
				t.Fatalf("seed %d, step %d: %s: %+v", seed, step, fault, c.Guard)
			}
			reasons[c.Status(now).Reason]++
		}
		for i := range callers {
			for range callers[i].streams {
				callers[i].End()
			}
			if s := callers[i].rest(now); !callers[i].Calm() {
				t.Errorf("seed %d: long after its load has gone it is %+v", seed, s)
			}
		}
		if n := all.inFlight.Load(); n != 0 {
			t.Errorf("seed %d: the neighbours still count %d in flight", seed, n)
		}
	}
	if i := slices.Index(reasons[:], 0); i >= 0 {
		t.Errorf("no sequence reached the reason %v", Reason(i))
	}
}

// rest drops every request, and looks at the Guard once the longest of its waits is over.
func (c *caller) rest(now time.Duration) Status {
	for range c.working {
		c.Leave(now)
	}
	c.Configure(Config{Target: target}, now)
	return c.Status(now + 10*duration(math.Inf(1)))
}
