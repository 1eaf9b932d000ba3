package sim

import (
	"math/rand/v2"
	"time"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/planning"
)

// This file has what a Law may see and do while it runs.

// Every calls a function once in each period, at its end.
func (w *World) Every(period time.Duration, do func(now time.Duration)) {
	w.repeat(w.now+period, period, do)
}

// Scenario is what is being run. A Law must not change it, nor look at its future.
func (w *World) Scenario() *Scenario { return w.scenario }

// Instances is how many the Service has.
func (w *World) Instances() int { return len(w.inFlight) }

// Random returns a new generator, which the run's seed determines.
func (w *World) Random() *rand.Rand { return rand.New(rand.NewPCG(w.seed, streamLaw)) }

// CPUSeconds is an instance's CPU time so far, over its quota: its rate is the fraction in use.
func (w *World) CPUSeconds(index int) float64 { return w.main.instances[index].cpuSeconds(w.now) }

// ModelLoad is what an instance of a Model exports: the requests waiting to join its batch, and the share of its cache in use.
func (w *World) ModelLoad(index int) (waiting int, cache float64) {
	if w.main.service.Model.Shared {
		index = 0
	}
	in := &w.main.instances[index]
	return len(in.batcher.waiting), float64(in.batcher.cached) / float64(in.service.Model.Cache)
}

// MetricsUp reports whether Prometheus answers.
func (w *World) MetricsUp() bool {
	for _, o := range w.scenario.Metrics.Outages {
		if w.now >= o.At && w.now-o.At < o.For {
			return false
		}
	}
	return true
}

// Answered gives the number of answers so far, and the sum of their latencies in seconds.
func (w *World) Answered() (count, seconds float64) {
	return w.prometheus.latencyCount, w.prometheus.latencySum * 1e-9
}

// Read is what Prometheus now says of a measure: "p99", "cpu", "queue" or "backlog".
// It is that of the main endpoint's policy.
func (w *World) Read(measure string) adaptive.Reading { return w.query(w.main.exporter, measure) }

// Offered is how many requests the main endpoint has been sent so far.
func (w *World) Offered() int64 { return w.main.counts.Offered }

// Demand is what Flyball's controller last saw of the main policy. It is zero under any other Law.
func (w *World) Demand() planning.Demand {
	if w.flyball == nil {
		return planning.Demand{}
	}
	return w.flyball[0].demand()
}

// Resize sends requests to only the first so many Instances, from 1 to all, unless the Service has
// a Skew. One that is stopped finishes its requests, and one that is started has new agents.
// The timeline's capacity and CPU remain those of the whole Service.
func (w *World) Resize(serving int) {
	serving = min(max(serving, 1), w.Instances())
	for i := w.serving; i < serving; i++ {
		for _, x := range w.prometheus.exporters {
			x.instances[i].series = nil
		}
		if w.flyball != nil {
			w.flyball.restart(i)
		}
	}
	w.serving = serving
}
