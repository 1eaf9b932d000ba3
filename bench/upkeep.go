package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/time/rate"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/bench/internal/scope"
	"github.com/flyball/flyball/internal/handle"
	"github.com/flyball/flyball/limiter"
)

// upkeepRows time what an agent does between decisions.
func upkeepRows() []row {
	const keys, policies = 1_000_000, 1000
	return []row{
		{name: "Change the rate of 1,000,000 keys", unit: "ms", ratio: 1, rounds: few, setup: func(t *scope.T) []contender {
			return []contender{{"flyball", millisEach(swapPolicy(t, keys))}, {"an x/time/rate for each key", millisEach(swapEach(keys))}}
		}},
		{name: "Metrics scrape, 1,000 policies (the peer has only the latency histograms)", unit: "ms", setup: func(t *scope.T) []contender {
			return []contender{{"flyball", scrape(agentMetrics(t, policies))}, {"client_golang", scrape(plainHistograms(policies))}}
		}},
	}
}

func swapPolicy(t *scope.T, keys int) func() error {
	a := agentWith(t, 1, perKey+", key: caller")
	l := a.Limiter("p0")
	for _, key := range userKeys(keys) {
		l.AllowKey(key)
	}
	return func() error {
		next := *l.Policy()
		next.Rate.Count = 3 - next.Rate.Count // 1 and 2 in turn
		before := handle.Params(l).Rule.Rate
		if err := a.PutPolicies(next); err != nil {
			return err
		}
		if held := l.Stats().Keys; held != keys || handle.Params(l).Rule.Rate == before {
			return fmt.Errorf("%d keys are left, at a rate of %v", held, handle.Params(l).Rule.Rate)
		}
		return nil
	}
}

func swapEach(keys int) func() error {
	limiters, limit := map[string]*rate.Limiter{}, rate.Limit(1)
	for _, key := range userKeys(keys) {
		limiters[key] = rate.NewLimiter(limit, perKeyBurst)
	}
	return func() error {
		now := time.Now()
		limit = 3 - limit
		for _, l := range limiters {
			l.SetLimitAt(now, limit)
		}
		return nil
	}
}

func agentMetrics(t *scope.T, n int) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	serveOneEach(startAgent(t, agent.Config{Policies: policies(t, n, threeSignals), Registerer: registry}), n)
	return registry
}

// latencyHistograms are the least that gives a p99 for each policy. They have flyball's buckets.
func latencyHistograms() *prometheus.HistogramVec {
	options := prometheus.HistogramOpts{Name: "flyball_request_duration_seconds"}
	for i := range limiter.Buckets {
		options.Buckets = append(options.Buckets, limiter.BucketBound(i).Seconds())
	}
	return prometheus.NewHistogramVec(options, []string{"policy"})
}

func plainHistograms(n int) *prometheus.Registry {
	registry, histograms := prometheus.NewRegistry(), latencyHistograms()
	registry.MustRegister(histograms)
	for i := range n {
		histograms.WithLabelValues("p" + strconv.Itoa(i)).Observe(0)
	}
	return registry
}

func scrape(registry *prometheus.Registry) func(*scope.T) float64 {
	metrics, r := promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), httptest.NewRequest(http.MethodGet, "/metrics", nil)
	return millisEach(func() error {
		w := &headerSink{header: http.Header{}}
		if metrics.ServeHTTP(w, r); w.refused {
			return fmt.Errorf("the scrape failed: %v", w.header)
		}
		return nil
	})
}
