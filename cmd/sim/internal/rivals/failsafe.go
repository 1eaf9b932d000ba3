package rivals

import (
	"math"
	"slices"
	"time"

	"github.com/flyball/flyball/sim"
)

func failsafeRivals() []Rival {
	return []Rival{{
		Name:  "failsafe-go",
		start: func(s *setup) sim.Limiter { return s.gates(func(int) gate { return newFailsafe(s) }) },
		Knobs: withBounds(
			Knob{"baseline_age", []float64{10, 50, 300, 3000}, 50},
			Knob{"window_samples", []float64{1, 3, 10, 25, 50}, 10},
			Knob{"window_targets", []float64{0.1, 0.5, 2, 5}, 0.5},
			Knob{"percentile", []float64{0.5, 0.9, 0.99}, 0.9},
			Knob{"max_limit_factor", []float64{1.2, 2, 5}, 5},
		),
	}}
}

// failsafe is failsafe-go's adaptive limiter, without its optional queue.
type failsafe struct {
	bounded
	quantile, factor float64
	fewest           int
	shortest         time.Duration

	inFlight  int
	closes    time.Duration
	latencies []float64 // seconds
	busiest   float64

	windows          int
	lastFive         []float64
	recent, baseline ewma
	// These have an entry for each of the last 50 windows.
	peaks, throughputs, smoothed []float64
}

func newFailsafe(s *setup) *failsafe {
	return &failsafe{
		bounded: s.bounds(bounded{20, 1, 200}), quantile: s.value("percentile", 0.9), factor: s.value("max_limit_factor", 5),
		fewest: int(s.value("window_samples", 50)), shortest: s.span("window_targets", time.Second),
		recent: ewma{age: 5}, baseline: ewma{age: s.value("baseline_age", 10)},
	}
}

func (f *failsafe) admit(inFlight int, now time.Duration) bool {
	if !f.bounded.admit(inFlight, now) {
		return false
	}
	f.inFlight++
	return true
}

func (f *failsafe) done(s sample) {
	full := float64(f.inFlight) >= f.ceiling() // the finishing request still holds its permit
	if f.inFlight--; s.dropped {
		return
	}
	f.latencies, f.busiest = append(f.latencies, max(1, s.latency).Seconds()), max(f.busiest, float64(s.inFlight))
	if len(f.latencies) < f.fewest || s.now < f.closes {
		return
	}
	f.update(percentile(f.latencies, f.quantile), full)
	f.closes = s.now + max(f.shortest, min(time.Duration(2*f.latencies[0]*1e9), 30*time.Second))
	f.latencies, f.busiest = f.latencies[:0], 0
}

func (f *failsafe) update(latency float64, full bool) {
	f.windows++
	f.lastFive = keepLast(f.lastFive, latency, 5)
	if f.windows >= 5 {
		latency = percentile(slices.Clone(f.lastFive), 0.5)
	}
	recent := f.recent.add(latency)
	queue, g := math.Ceil(f.limit*(1-f.baseline.add(recent)/recent)), lg(f.limit)
	f.peaks = keepLast(f.peaks, f.busiest, 50)
	f.throughputs = keepLast(f.throughputs, f.busiest/recent, 50)
	f.smoothed = keepLast(f.smoothed, recent, 50)

	next := f.limit
	if queue > 6*g || full && f.congested() {
		next -= g
	} else if queue < 3*g {
		next += g
	}
	if most := f.factor * f.busiest; f.limit > most && next > most {
		next = f.limit - g
	} else {
		next = min(next, most)
	}
	f.set(next)
}

// congested reports whether more requests in flight have been buying latency, not throughput.
func (f *failsafe) congested() bool {
	if f.windows < 10 {
		return false
	}
	gain := correlation(f.peaks, f.throughputs)
	_, variation := spread(f.throughputs)
	return gain < 0 || correlation(f.peaks, f.smoothed) > 0.5 && (gain < 0.3 || variation < 0.2)
}
