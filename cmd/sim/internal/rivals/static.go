package rivals

import (
	"math"
	"time"

	"github.com/flyball/flyball/sim"
)

func staticRivals() []Rival {
	return []Rival{
		{Name: "no-limit", RateOnly: true, start: func(*setup) sim.Limiter { return sim.Unlimited{} }},
		{Name: "static-rate", RateOnly: true, start: startStaticRate, Knobs: []Knob{
			{"rate_per_capacity", []float64{0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 1}, 0.85},
			{"burst_targets", []float64{0.05, 0.12, 0.25, 0.5, 1, 2}, 0.25},
			{"per_instance", []float64{0, 1}, 1},
		}},
		{Name: "static-concurrency", start: startStaticConcurrency, Knobs: []Knob{
			{"limit_per_busy", []float64{0, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 1.75, 2, 2.5, 3}, 2},
			{"plus_per_capacity_x_target", []float64{0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7}, 0},
		}},
	}
}

// bucket is a token bucket. The zero value is full.
type bucket struct {
	rate, size, used float64
	at               time.Duration
}

func (b *bucket) refill(now time.Duration) {
	b.used, b.at = max(0, b.used-float64(now-b.at)*1e-9*b.rate), now
}

func (b *bucket) take(now time.Duration) bool {
	b.refill(now)
	if b.rate == 0 || b.used+1 > max(1, b.size) {
		return false
	}
	b.used++
	return true
}

// staticRate is a token bucket at the starting capacity: one for the fleet, or one for each instance.
type staticRate struct {
	sim.Unlimited
	buckets []bucket
}

func startStaticRate(s *setup) sim.Limiter {
	instances := float64(s.world.Instances())
	buckets := 1 + s.value("per_instance", 0)*(instances-1)
	rate := s.value("rate_per_capacity", 1) * s.rate * instances / buckets
	l := &staticRate{}
	for range int(buckets) {
		l.buckets = append(l.buckets, bucket{rate: rate, size: rate * s.span("burst_targets", time.Second).Seconds()})
	}
	return l
}

func (l *staticRate) Admit(r *sim.Request, now time.Duration) bool {
	return l.buckets[min(r.Instance, len(l.buckets)-1)].take(now)
}

func (l *staticRate) Status() sim.Status {
	return sim.Status{Limit: l.buckets[0].rate * float64(len(l.buckets))}
}

type staticConcurrency struct{ bounded }

// startStaticConcurrency defaults to a queue as long as the pool.
func startStaticConcurrency(s *setup) sim.Limiter {
	limit := s.value("limit_per_busy", 2)*s.busy + s.scaled("plus_per_capacity_x_target", s.rate*s.target, 0)
	return s.gates(func(int) gate { return &staticConcurrency{bounded{limit: max(1, math.Round(limit))}} })
}

func (*staticConcurrency) done(sample) {}
