package rivals

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/sim"
)

const (
	ms  = time.Millisecond
	sec = time.Second
)

func random() *rand.Rand { return rand.New(rand.NewPCG(1, 1)) }

func want(t *testing.T, what string, got, want float64) {
	t.Helper()
	if !(math.Abs(got-want) < 1e-6) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func feed(g gate, n int, s sample) {
	for range n {
		g.done(s)
	}
}

// overload is twice what the service can finish.
func overload() *sim.Scenario {
	return &sim.Scenario{
		Load:    []sim.Phase{{For: 3 * time.Minute, Rate: 200}},
		Service: sim.Service{Instances: 2, Workers: 5, Work: []sim.Work{{Mean: 100 * ms}}},
		Policy:  policy.Policy{Adapt: &policy.Adapt{P99: policy.Duration(sec)}},
	}
}

func named(name string) Rival {
	return All()[slices.IndexFunc(All(), func(r Rival) bool { return r.Name == name })]
}

func run(t *testing.T, s *sim.Scenario, law sim.Law) *sim.Result {
	t.Helper()
	r, err := sim.Run(t.Context(), s, law, sim.Options{Seed: 1, Points: 200})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func Example() {
	law := named("static-concurrency").With(Tuning{"limit_per_busy": 3})
	result, err := sim.Run(context.Background(), overload(), law, sim.Options{Seed: 1})
	if err != nil {
		panic(err)
	}
	fmt.Println(result.ViolationSeconds, "seconds over the target")
	// Output: 0 seconds over the target
}

func TestEveryRivalButNoLimitSheds(t *testing.T) {
	for _, r := range All()[1:] {
		first := Tuning{}
		for _, knob := range r.Knobs {
			first[knob.Name] = knob.First
		}
		for _, tuning := range []Tuning{nil, first} {
			if result := run(t, overload(), r.With(tuning)); result.Refused == 0 || result.Admitted < 1000 {
				t.Errorf("%s at %v admitted %d and refused %d", r.Name, tuning, result.Admitted, result.Refused)
			}
		}
	}
}

func TestStatic(t *testing.T) {
	if n := run(t, overload(), named("static-rate").With(nil)).Admitted; n < 18_090 || n > 18_100 {
		t.Errorf("100/s with a burst of 100 admitted %d in 180 s", n)
	}
	want(t, "twice ten workers", run(t, overload(), named("static-concurrency").With(nil)).Timeline[0].InFlightCap, 20)
}

func TestAIMD(t *testing.T) {
	g := newAIMD(&setup{}, nil)
	feed(g, 5, sample{latency: ms, inFlight: 9})
	want(t, "under half used", g.ceiling(), 20)
	feed(g, 500, sample{latency: 5 * sec, inFlight: 200})
	want(t, "any latency up to 5 s raises", g.ceiling(), 200)
	g.done(sample{latency: 5*sec + 1})
	g.done(sample{dropped: true})
	want(t, "two cuts", g.ceiling(), 162)
	feed(g, 50, sample{dropped: true})
	want(t, "floor", g.ceiling(), 20)
}

func TestVegas(t *testing.T) {
	for name, c := range map[string]struct {
		next sample
		want float64
	}{
		"no queue":     {sample{latency: 104 * ms, inFlight: 20}, 26},
		"queue of 2":   {sample{latency: 110 * ms, inFlight: 20}, 21},
		"queue of 6":   {sample{latency: 140 * ms, inFlight: 20}, 20},
		"queue of 7":   {sample{latency: 150 * ms, inFlight: 20}, 19},
		"little used":  {sample{latency: sec, inFlight: 9}, 20},
		"dropped":      {sample{latency: 100 * ms, dropped: true}, 19},
		"new baseline": {sample{latency: 50 * ms, inFlight: 20}, 20},
	} {
		g := newVegas(&setup{}, random())
		g.done(sample{latency: 100 * ms})
		g.done(c.next)
		want(t, name, g.ceiling(), c.want)
	}
	v := newVegas(&setup{}, random()).(*vegas)
	v.done(sample{latency: ms})
	feed(v, 298, sample{latency: sec})
	want(t, "baseline before 15 x limit samples", v.baseline.Seconds(), 0.001)
	feed(v, 301, sample{latency: sec})
	want(t, "baseline by 30 x limit samples", v.baseline.Seconds(), 1)
	want(t, "lg", lg(9)+lg(99)+lg(100)+lg(1000), 1+1+2+3)
}

func TestGradient2(t *testing.T) {
	g := newGradient2(&setup{}, nil).(*gradient2)
	feed(g, 50, sample{latency: time.Minute, inFlight: 200})
	want(t, "any steady latency adds 0.8 a sample", g.limit, 60)
	g.done(sample{latency: sec, inFlight: 29})
	want(t, "under half used", g.limit, 60)
	want(t, "a baseline far too high decays", g.baseline.value/1e9, 0.95*(60-59*2.0/601))
	for range 2000 {
		g.baseline.value = 0.6e9 - 0.4e9*2/599 // which this sample brings to 0.6 s, so the gradient is 0.9
		g.done(sample{latency: sec, inFlight: 200})
	}
	want(t, "rests at 4/(1-g)", g.limit, 40)
}

type samples struct {
	bounded
	got []sample
}

func (s *samples) done(x sample) { s.got = append(s.got, x) }

func TestWindowed(t *testing.T) {
	inner := &samples{}
	w := &windowed{gate: inner, length: sec, fewest: 10}
	w.done(sample{now: ms, latency: ms}) // closes a window with too few
	feed(w, 9, sample{now: sec, latency: 10 * ms, inFlight: 7, dropped: true})
	w.done(sample{now: 2 * sec, latency: 99 * time.Microsecond})
	w.done(sample{now: 2 * sec, latency: 110 * ms, inFlight: 3})
	if !slices.Equal(inner.got, []sample{{2 * sec, 20 * ms, 7, true}}) {
		t.Errorf("passed on %+v", inner.got)
	}
}

func TestEnvoyClimbsToItsCeilingIn17Updates(t *testing.T) {
	e, updates := newEnvoy(&setup{}, 10*ms, random()), 0.0
	for ; e.limit < 1000; updates++ {
		e.done(sample{now: sec, latency: 10 * ms})
		e.update(time.Hour)
	}
	want(t, "updates", updates, 17)
}

func TestEnvoyProbes(t *testing.T) {
	e := newEnvoy(&setup{}, 0, random())
	step := func(now, latency time.Duration, n int) {
		feed(e, n, sample{now: now, latency: latency})
		e.update(now)
	}
	step(sec, 10*ms, 50)
	step(2*sec, 10*ms, 1)
	want(t, "after a probe and an update", e.limit, 5)
	step(71*sec, 0, 0)
	step(72*sec, 2*sec, 50) // begun before the probe
	step(72*sec, 20*ms, 49)
	want(t, "while probing", e.limit, 3)
	step(72*sec, 20*ms, 1)
	want(t, "restored", e.limit, 5)
	want(t, "minRTT", e.minRTT, float64(20*ms))
	for i := range 6 { // to 4, and then five at the floor
		want(t, "saved limit before a probe", e.saved, 0)
		step(time.Duration(75+i)*sec, sec, 1)
	}
	want(t, "saved limit in a probe", e.saved, 3)
}

func TestSentinel(t *testing.T) {
	g := newSentinel(0.8, 0)
	feed(g, 50, sample{now: 100 * ms, latency: 90 * ms})
	feed(g, 20, sample{now: 600 * ms, latency: 50*ms + 900*time.Microsecond})
	if !g.admit(1000, 700*ms) {
		t.Error("refused with CPU under the trigger")
	}
	if g.cpu = 0.81; !g.admit(5, 700*ms) || g.admit(6, 700*ms) {
		t.Error("100/s x 50 ms should allow 5")
	}
	if !g.admit(2, sec) || g.admit(3, sec) || !g.admit(1, time.Hour) || g.admit(2, time.Hour) {
		t.Error("old buckets should leave the window")
	}
}

func TestKratos(t *testing.T) {
	for from, seconds := range map[float64]float64{500: 9.5, 0: 16.5} {
		g, steps := newKratos(0.8, 10*sec, 100), 0.0
		for g.cpu = from; g.cpu < g.trigger; steps++ {
			g.smooth(1)
		}
		want(t, "seconds for the gate to open", steps/2, seconds)
	}
	g := newKratos(0.8, 10*sec, 100)
	feed(g, 20, sample{now: 50 * ms, latency: 49*ms + 1})
	feed(g, 99, sample{now: 150 * ms, latency: 70 * ms})
	if g.cpu = 800; !g.admit(10, 160*ms) || g.admit(11, 160*ms) {
		t.Error("200/s x 50 ms, without the current bucket, should allow 10")
	}
	g.admit(99, sec)
	if g.cpu = 799; g.admit(99, 1160*ms) || !g.admit(99, 1161*ms) {
		t.Error("the hold should end 1 s after the first refusal")
	}
}

func TestFailsafe(t *testing.T) {
	f, now := newFailsafe(&setup{}), time.Duration(0)
	offer := func(seconds, perSecond int, latency time.Duration, inFlight int) {
		for range seconds * perSecond {
			now += sec / time.Duration(perSecond)
			f.admit(0, now)
			f.done(sample{now: now, latency: latency, inFlight: inFlight})
		}
	}
	offer(4, 10, 10*ms, 20)
	want(t, "before 50 samples", f.limit, 20)
	offer(10, 1000, 10*ms, 20)
	want(t, "one step a second", f.limit, 30)
	offer(40, 1000, 10*ms, 2)
	want(t, "five times its use", f.limit, 10)
	offer(20, 1000, 10*ms, 50)
	offer(7, 1000, 100*ms, 50) // the first window to close has few of these
	want(t, "three steps up before the median shows the jump, then four down", f.limit, 29)

	f.peaks, f.smoothed, f.throughputs = []float64{10, 20, 30}, []float64{1, 2, 3}, []float64{10, 10, 10}
	if !f.congested() {
		t.Error("latency that follows concurrency, at flat throughput, is congestion")
	}
	if f.smoothed, f.throughputs = []float64{1, 1, 1}, f.peaks; f.congested() {
		t.Error("throughput that follows concurrency is not congestion")
	}
}

func TestApertureSchedulers(t *testing.T) {
	aiad := newScheduler(&setup{}, false)
	for range 10 {
		aiad.step(1.1, 1)
	}
	want(t, "ten steps down", aiad.multiplier, 0.5)
	for range 20 {
		aiad.step(0.9, 1)
	}
	want(t, "twenty steps back", aiad.multiplier, 1)

	aimd := newScheduler(&setup{}, true)
	aimd.step(2, 0.8)
	want(t, "twice the set point", aimd.multiplier, 0.4)
	aimd.step(100, 0.8)
	want(t, "the deepest cut", aimd.multiplier, 0.08)
	aimd.step(1, 0.5)
	aimd.step(1, 0.5)
	want(t, "two steps up", aimd.multiplier, 0.55)
}

func TestApertureRaisesWhileItsQueryFails(t *testing.T) {
	s := overload()
	s.Metrics = sim.Metrics{ScrapeInterval: sec, Outages: []sim.Outage{{At: 95 * sec, For: time.Hour}}}
	line := run(t, s, named("aperture-aiad").With(nil)).Timeline
	want(t, "limit before its window has filled", line[25].Limit, 0)
	if line[95].Limit > 0.8*line[35].Limit || line[175].Limit < 1.2*line[95].Limit {
		t.Errorf("the limit went %v, %v, %v", line[35].Limit, line[95].Limit, line[175].Limit)
	}
}
