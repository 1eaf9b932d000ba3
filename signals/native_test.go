package signals

import (
	"net/http/httptest"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

// A Prometheus that converts classic histograms stores what it does for this target: no _bucket and no _count.
func TestP99IsReadFromANativeHistogram(t *testing.T) {
	t.Parallel()
	latency := prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "flyball_request_duration_seconds", ConstLabels: prometheus.Labels{policyLabel: "shop"}, NativeHistogramBucketFactor: 1.1,
	})
	registry := prometheus.NewRegistry()
	testkit.Must(t, registry.Register(latency))
	target := httptest.NewServer(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	t.Cleanup(target.Close)
	server := testserver.StartPrometheus(t, []string{target.Listener.Addr().String()}, time.Second, "--enable-feature=native-histograms")
	p := connect(t, PrometheusConfig{URL: server.URL})
	testserver.Eventually(t, "the p99 is read", func() bool {
		latency.Observe(0.15)
		r := p.Read(t.Context(), builtins("shop"))["shop"]["p99"]
		return r.Missing == "" && r.Value > 0.135 && r.Value < 0.165 && r.Interval == time.Second
	})
	if classic := p.Check(t.Context(), custom("flyball_request_duration_seconds_count"))[0]; classic.Outcome != outcomeEmpty {
		t.Errorf("the server kept a classic histogram too: %+v", classic)
	}
}
