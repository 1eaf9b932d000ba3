package signals

import (
	"math"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

// testAgent serves the metrics that an agent does.
type testAgent struct {
	*httptest.Server
	latency *prometheus.HistogramVec
	cpu     *prometheus.CounterVec
	queue   *prometheus.GaugeVec
	scrapes atomic.Int64
}

func startAgent(t *testing.T) *testAgent {
	var bounds []float64
	for i := range limiter.Buckets {
		bounds = append(bounds, limiter.BucketBound(i).Seconds())
	}
	labels := []string{"policy"}
	a := &testAgent{
		latency: prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: "flyball_request_duration_seconds", Buckets: bounds}, labels),
		cpu:     prometheus.NewCounterVec(prometheus.CounterOpts{Name: "flyball_cpu_busy_seconds_total"}, labels),
		queue:   prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "flyball_queue_length"}, labels),
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(a.latency, a.cpu, a.queue)
	metrics := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	mux := http.NewServeMux()
	mux.HandleFunc("/metrics", func(w http.ResponseWriter, r *http.Request) {
		a.scrapes.Add(1)
		metrics.ServeHTTP(w, r)
	})
	a.Server = httptest.NewServer(mux)
	t.Cleanup(a.Close)
	return a
}

func (a *testAgent) addr() string { return a.Listener.Addr().String() }

func (a *testAgent) work(name string, requests int, seconds, cpu, queue float64) {
	latency := a.latency.WithLabelValues(name)
	for range requests {
		latency.Observe(seconds)
	}
	a.cpu.WithLabelValues(name).Add(cpu)
	a.queue.WithLabelValues(name).Set(queue)
}

// builtins gives each name a policy with all three built-in signals.
func builtins(names ...string) (policies []policy.Policy) {
	for _, name := range names {
		policies = append(policies, policy.Policy{Name: name, Adapt: &policy.Adapt{P99: policy.Duration(time.Second), CPU: 0.8, Queue: 1}})
	}
	return policies
}

// custom is the policy "p" with the signal "s".
func custom(query string) []policy.Policy {
	return []policy.Policy{{Name: "p", Adapt: &policy.Adapt{Signals: []policy.Signal{{Name: "s", Query: query, Target: 1}}}}}
}

// clock is a source's own clock, moved by hand.
type clock struct{ elapsed atomic.Int64 }

func (c *clock) now() time.Time          { return time.Unix(1e9, c.elapsed.Load()) }
func (c *clock) advance(d time.Duration) { c.elapsed.Add(int64(d)) }

// settled reads once the fetches that are due have ended, however slow the machine is.
func (p *Prometheus) settled(t *testing.T, policies []policy.Policy) readings {
	p.Read(t.Context(), policies)
	p.running.Wait()
	return p.Read(t.Context(), policies)
}

func near(r adaptive.Reading, want float64) bool {
	return r.Missing == "" && math.Abs(r.Value-want) <= want/100
}
