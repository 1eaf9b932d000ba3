package rivals

import (
	"cmp"
	"math"
	"time"

	"github.com/flyball/flyball/sim"
)

func bbrRivals() []Rival {
	trigger := Knob{"cpu_trigger", []float64{0, 0.2, 0.4, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1}, 0.8}
	return []Rival{
		{Name: "sentinel", start: startSentinel, Knobs: []Knob{
			trigger,
			// Sentinel's plain cut-off on concurrency is a second rule, in force along with the first.
			{"max_per_capacity_x_target", []float64{0.3, 0.45, 0.6, 0.8, 1.2, 2, 16}, 0.6},
		}},
		{Name: "kratos-bbr", start: startKratos, Knobs: []Knob{
			trigger,
			{"window_targets", []float64{5, 10, 25, 60, 150, 400}, 60},
			{"buckets", []float64{5, 10, 30, 100}, 30},
		}},
	}
}

// cpuTrigger is the scenario's own objective, if it has one.
func (s *setup) cpuTrigger() float64 {
	return cmp.Or(s.world.Scenario().Objectives().CPU, s.value("cpu_trigger", 0.8))
}

// sampleCPU reports the fraction of an instance's CPU that was used in each period.
func (s *setup) sampleCPU(instance int, period time.Duration, report func(float64)) {
	before := 0.0
	s.world.Every(period, func(time.Duration) {
		total := s.world.CPUSeconds(instance)
		report((total - before) / period.Seconds())
		before = total
	})
}

// slot is one bucket of a rolling window. Its latencies are in milliseconds.
type slot struct {
	number              int64
	count, sum, fastest float64
}

type rolling struct {
	width time.Duration
	slots []slot
}

func (r *rolling) add(now time.Duration, millis float64) {
	number := int64(now / r.width)
	s := &r.slots[number%int64(len(r.slots))]
	if s.number != number || s.count == 0 {
		*s = slot{number: number, fastest: millis}
	}
	s.count, s.sum, s.fastest = s.count+1, s.sum+millis, min(s.fastest, millis)
}

func (r *rolling) holds(s *slot, current int64) bool {
	return s.count > 0 && s.number > current-int64(len(r.slots))
}

// sentinel is the system-adaptive rule of sentinel-golang, with the BBR strategy on CPU.
type sentinel struct {
	trigger, most float64
	cpu           float64
	window        rolling
}

func newSentinel(trigger, most float64) *sentinel {
	return &sentinel{trigger: trigger, most: most, window: rolling{500 * time.Millisecond, make([]slot, 2)}}
}

func startSentinel(s *setup) sim.Limiter {
	return s.gates(func(instance int) gate {
		g := newSentinel(s.cpuTrigger(), s.scaled("max_per_capacity_x_target", s.rate*s.target, 0))
		s.sampleCPU(instance, time.Second, func(cpu float64) { g.cpu = cpu })
		return g
	})
}

func (g *sentinel) admit(inFlight int, now time.Duration) bool {
	if g.most > 0 && float64(inFlight) >= g.most {
		return false
	}
	if g.cpu <= g.trigger || inFlight <= 1 {
		return true
	}
	peak, fastest, current := 0.0, 60_000.0, int64(now/g.window.width)
	for i := range g.window.slots {
		if s := &g.window.slots[i]; g.window.holds(s, current) {
			peak, fastest = max(peak, s.count), min(fastest, s.fastest)
		}
	}
	return float64(inFlight) <= 2*peak*max(1, fastest)/1000
}

func (g *sentinel) done(s sample)    { g.window.add(s.now, float64(s.latency.Milliseconds())) }
func (g *sentinel) ceiling() float64 { return g.most }

// kratos is the BBR limiter of go-kratos/aegis.
type kratos struct {
	trigger, cpu float64 // per mille
	window       rolling

	most   float64
	cached int64 // the bucket for which most was worked out
	// episode is open from its first refusal, at opened.
	episode bool
	opened  time.Duration
}

func newKratos(trigger float64, window time.Duration, buckets int) *kratos {
	width := max(time.Millisecond, window/time.Duration(buckets))
	return &kratos{trigger: trigger * 1000, window: rolling{width, make([]slot, buckets)}, cached: -1}
}

func startKratos(s *setup) sim.Limiter {
	return s.gates(func(instance int) gate {
		g := newKratos(s.cpuTrigger(), s.span("window_targets", 10*time.Second), int(s.value("buckets", 100)))
		s.sampleCPU(instance, 500*time.Millisecond, g.smooth)
		return g
	})
}

func (g *kratos) smooth(cpu float64) { g.cpu = math.Floor(0.95*g.cpu + 0.05*min(cpu*1000, 1000)) }

func (g *kratos) admit(inFlight int, now time.Duration) bool {
	hot := g.cpu >= g.trigger
	if !hot && (!g.episode || now-g.opened > time.Second) {
		g.episode = false
		return true
	}
	over := inFlight > 1 && float64(inFlight) > g.estimate(now)
	if over && !g.episode {
		g.episode, g.opened = true, now
	}
	return !over
}

func (g *kratos) estimate(now time.Duration) float64 {
	current := int64(now / g.window.width)
	if current == g.cached {
		return g.most
	}
	peak, fastest := 1.0, math.Inf(1)
	for i := range g.window.slots {
		if s := &g.window.slots[i]; g.window.holds(s, current) && s.number != current {
			peak, fastest = max(peak, s.count), min(fastest, s.sum/s.count)
		}
	}
	if math.IsInf(fastest, 1) {
		fastest = 1
	}
	g.most, g.cached = math.Floor(peak*max(1, math.Ceil(fastest))*float64(time.Millisecond)/float64(g.window.width)), current
	return g.most
}

func (g *kratos) done(s sample) {
	g.window.add(s.now, math.Ceil(float64(s.latency)/float64(time.Millisecond)))
}

func (g *kratos) ceiling() float64 { return g.most }
