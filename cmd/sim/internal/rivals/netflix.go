package rivals

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/flyball/flyball/sim"
)

func netflixRivals() []Rival {
	return slices.Concat(
		netflix("netflix-aimd", newAIMD, withBounds(
			Knob{"timeout_targets", []float64{0.3, 0.45, 0.6, 0.75, 0.9, 1, 1.5}, 0.75},
			Knob{"backoff", []float64{0.5, 0.7, 0.8, 0.9, 0.97}, 0.9},
		)),
		netflix("netflix-vegas", newVegas, withBounds(
			Knob{"threshold_scale", []float64{0.25, 0.5, 1, 2, 4, 8}, 1},
			Knob{"smoothing", []float64{0.05, 0.2, 0.5, 1}, 1},
			Knob{"probe_multiplier", []float64{1, 3, 10, 30, 300}, 30},
		)),
		netflix("netflix-gradient2", newGradient2, withBounds(
			Knob{"tolerance", []float64{1, 1.2, 1.5, 2, 3}, 1.5},
			Knob{"queue", []float64{0.5, 1, 2, 4, 8}, 2},
			Knob{"long_window", []float64{100, 600, 5000, 50000}, 5000},
			Knob{"smoothing", []float64{0.05, 0.2, 0.5, 1}, 0.2},
		)),
	)
}

// netflix gives a law as it is by default, with a sample for each request, and windowed.
func netflix(name string, newLaw func(*setup, *rand.Rand) gate, knobs []Knob) []Rival {
	start := func(window bool) func(*setup) sim.Limiter {
		return func(s *setup) sim.Limiter {
			random := s.world.Random()
			return s.gates(func(int) gate {
				if !window {
					return newLaw(s, random)
				}
				return &windowed{gate: newLaw(s, random), length: s.span("window_targets", time.Second), fewest: int(s.value("window_samples", 10))}
			})
		}
	}
	return []Rival{
		{Name: name, Knobs: knobs, start: start(false)},
		{Name: name + "-windowed", start: start(true), Knobs: append(slices.Clip(knobs),
			Knob{"window_targets", []float64{0.25, 0.5, 1, 2, 4, 8}, 1},
			Knob{"window_samples", []float64{1, 4, 10}, 4},
		)},
	}
}

// windowed passes on one sample for each window: the mean latency and the most in flight.
type windowed struct {
	gate
	length time.Duration
	fewest int

	closes time.Duration
	count  int
	sum    sample
}

func (w *windowed) done(s sample) {
	if s.latency < 100*time.Microsecond {
		return
	}
	w.count++
	w.sum = sample{s.now, w.sum.latency + s.latency, max(w.sum.inFlight, s.inFlight), w.sum.dropped || s.dropped}
	if s.now <= w.closes {
		return
	}
	if w.count >= w.fewest {
		w.sum.latency /= time.Duration(w.count)
		w.gate.done(w.sum)
	}
	w.closes, w.count, w.sum = s.now+w.length, 0, sample{}
}

type aimd struct {
	bounded
	timeout time.Duration
	backoff float64
}

func newAIMD(s *setup, _ *rand.Rand) gate {
	return &aimd{s.bounds(bounded{20, 20, 200}), s.span("timeout_targets", 5*time.Second), s.value("backoff", 0.9)}
}

func (a *aimd) done(s sample) {
	if s.dropped || s.latency > a.timeout {
		a.set(math.Floor(a.backoff * a.limit))
	} else if float64(2*s.inFlight) >= a.limit {
		a.set(a.limit + 1)
	}
}

type vegas struct {
	bounded
	scale, smoothing, probe float64
	random                  *rand.Rand

	baseline        time.Duration
	samples, jitter float64
}

func newVegas(s *setup, random *rand.Rand) gate {
	return &vegas{
		bounded: s.bounds(bounded{20, 1, 1000}), random: random, jitter: 0.5 + random.Float64()/2,
		scale: s.value("threshold_scale", 1), smoothing: s.value("smoothing", 1), probe: s.value("probe_multiplier", 30),
	}
}

func (v *vegas) done(s sample) {
	v.samples++
	if v.samples >= v.probe*v.jitter*v.limit {
		v.baseline, v.samples, v.jitter = s.latency, 0, 0.5+v.random.Float64()/2
		return
	}
	if v.baseline == 0 || s.latency < v.baseline {
		v.baseline = s.latency
		return
	}
	queue, g := math.Ceil(v.limit*(1-float64(v.baseline)/float64(s.latency))), lg(v.limit)
	var step float64
	switch {
	case s.dropped:
		step = -g
	case float64(2*s.inFlight) < v.limit:
	case queue <= g:
		step = 6 * g
	case queue < 3*g*v.scale:
		step = g
	case queue > 6*g*v.scale:
		step = -g
	}
	v.limit += v.smoothing * (clamp(v.limit+step, v.lowest, v.highest) - v.limit)
}

type gradient2 struct {
	bounded
	tolerance, queue, smoothing float64
	baseline                    ewma
}

func newGradient2(s *setup, _ *rand.Rand) gate {
	return &gradient2{
		s.bounds(bounded{20, 20, 200}), s.value("tolerance", 1.5), s.value("queue", 4), s.value("smoothing", 0.2),
		ewma{age: s.value("long_window", 600)},
	}
}

func (g *gradient2) done(s sample) {
	latency := float64(max(1, s.latency))
	ratio := g.baseline.add(latency) / latency
	if ratio > 2 {
		g.baseline.value *= 0.95
	}
	if float64(s.inFlight) >= g.limit/2 {
		g.set((1-g.smoothing)*g.limit + g.smoothing*(clamp(g.tolerance*ratio, 0.5, 1)*g.limit+g.queue))
	}
}
