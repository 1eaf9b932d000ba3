package rivals

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/flyball/flyball/sim"
)

func envoyRivals() []Rival {
	interval := Knob{"interval_targets", []float64{0.125, 0.25, 0.5, 1, 2, 4, 8}, 1}
	quantile := Knob{"percentile", []float64{0.25, 0.5, 0.75, 0.9, 0.99}, 0.9}
	probing := withBounds(
		Knob{"buffer", []float64{0, 0.1, 0.25, 0.5, 1, 2}, 0.5},
		Knob{"probe_every_targets", []float64{15, 60, 250, 1000, 10000}, 1000},
		Knob{"probe_requests", []float64{10, 25, 50, 100}, 50},
		interval, Knob{quantile.Name, quantile.Values, 0.75},
	)
	// A probe runs at the floor, and from a floor with a queue the search ends at a worse tuning.
	probing[0].First, probing[1].First = 1.2, 0.6
	return []Rival{
		{Name: "envoy-probing", Knobs: probing, start: func(s *setup) sim.Limiter { return startEnvoy(s, 0) }},
		{Name: "envoy-fixed", Knobs: withBounds(
			Knob{"min_rtt_targets", []float64{0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.85}, 0.5},
			interval, quantile,
		), start: func(s *setup) sim.Limiter {
			// There is no default; the latency of an unloaded service is what probing would find.
			return startEnvoy(s, s.span("min_rtt_targets", s.world.Scenario().UnloadedMean()))
		}},
	}
}

// envoy is the gradient controller of Envoy's adaptive concurrency filter.
type envoy struct {
	bounded
	quantile, buffer float64
	fixed            bool
	probeEvery       time.Duration
	probeRequests    int
	random           *rand.Rand

	minRTT    float64
	latencies []float64
	atFloor   int
	saved     float64 // the limit to return to; zero unless probing
	probed    time.Duration
	nextProbe time.Duration
}

// startEnvoy takes the two intervals that have no default from Envoy's documentation.
func startEnvoy(s *setup, minRTT time.Duration) sim.Limiter {
	random := s.world.Random()
	return s.gates(func(int) gate {
		e := newEnvoy(s, minRTT, random)
		s.world.Every(max(time.Millisecond, s.span("interval_targets", 100*time.Millisecond)), e.update)
		return e
	})
}

func newEnvoy(s *setup, minRTT time.Duration, random *rand.Rand) *envoy {
	e := &envoy{
		bounded: s.bounds(bounded{3, 3, 1000}), quantile: s.value("percentile", 0.5), buffer: s.value("buffer", 0.25),
		probeEvery: s.span("probe_every_targets", time.Minute), probeRequests: int(s.value("probe_requests", 50)),
		fixed: minRTT > 0, minRTT: float64(minRTT), random: random,
	}
	if !e.fixed {
		e.probe(0)
	}
	return e
}

func (e *envoy) probe(now time.Duration) {
	e.saved, e.limit, e.probed = e.limit, e.lowest, now
	e.latencies, e.atFloor = e.latencies[:0], 0
}

func (e *envoy) done(s sample) {
	if s.now-s.latency < e.probed {
		return
	}
	e.latencies = append(e.latencies, float64(max(1, s.latency)))
	if e.saved > 0 && len(e.latencies) >= e.probeRequests {
		e.minRTT, e.latencies = percentile(e.latencies, e.quantile), e.latencies[:0]
		e.limit, e.saved = e.saved, 0
		e.nextProbe = s.now + time.Duration(float64(e.probeEvery)*(1+0.15*e.random.Float64()))
	}
}

func (e *envoy) update(now time.Duration) {
	if e.saved > 0 {
		return
	}
	if len(e.latencies) > 0 {
		scaled := e.limit * clamp((1+e.buffer)*e.minRTT/percentile(e.latencies, e.quantile), 0.5, 2)
		e.set(math.Floor(scaled + math.Sqrt(scaled)))
		e.latencies = e.latencies[:0]
		e.atFloor++
		if e.limit > e.lowest {
			e.atFloor = 0
		}
	}
	if !e.fixed && (now >= e.nextProbe || e.atFloor >= 5) {
		e.probe(now)
	}
}
