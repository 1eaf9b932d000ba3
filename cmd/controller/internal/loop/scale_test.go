package loop

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/signals"
)

func TestAThousandAdaptivePoliciesTakeAFewQueriesATick(t *testing.T) {
	const policies, mostEachTick = 1000, 9
	file := []byte("policies:\n")
	for i := range policies {
		file = fmt.Appendf(file, "  - {name: p%d, rate: 100/s, adapt: {p99: 200ms, cpu: 80%%, queue: 100}}\n", i)
	}
	f := newFixture(t, string(file))
	var queries atomic.Int64
	prometheus := httputil.NewSingleHostReverseProxy(get(url.Parse(testserver.StartPrometheus(t, nil, time.Minute).URL))(t))
	counter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/api/v1/query" { // the forecast's history comes from range queries
			queries.Add(1)
		}
		prometheus.ServeHTTP(w, r)
	}))
	t.Cleanup(counter.Close)
	source := get(signals.NewPrometheus(signals.PrometheusConfig{URL: counter.URL}))(t)
	t.Cleanup(source.Close)

	began, c := time.Now(), f.start(source)
	testserver.Eventually(t, "three ticks, with every policy read and published", func() bool {
		return time.Since(began) > 3*adaptive.Tick && queries.Load() >= 3 &&
			len(c.sampler.latest().values) == 3*policies && len(c.stored.All()) == policies
	})
	n, ticks := queries.Load(), int64(time.Since(began)/adaptive.Tick)+1
	t.Logf("%d queries in %d ticks", n, ticks)
	if n > mostEachTick*ticks {
		t.Errorf("that is more than %d a tick", mostEachTick)
	}
}
