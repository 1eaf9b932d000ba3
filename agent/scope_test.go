package agent

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
)

func TestAFleetsLimitWithNoEtcdIsSaidOnce(t *testing.T) {
	for fields, want := range map[string]int{
		"rate: 5/s":                         1,
		"concurrency: 5, scope: fleet":      1,
		"adapt: {p99: 1s, max_rate: 100/s}": 1,
		"adapt: {p99: 1s}":                  0,
		"rate: 5/s, scope: instance":        0,
	} {
		var log strings.Builder
		a, err := New(t.Context(), Config{
			Policies: parse(t, "name: api, "+fields), Registerer: prometheus.NewRegistry(), Logger: slog.New(slog.NewTextHandler(&log, nil)),
		})
		if err != nil {
			t.Fatal(err)
		}
		a.Limiter("api")
		if err := a.PutPolicies(parse(t, "name: api, mode: shadow, "+fields)...); err != nil {
			t.Fatal(err)
		}
		_ = a.Close()
		if got := strings.Count(log.String(), "scope: instance"); got != want {
			t.Errorf("%s: %d warnings, want %d", fields, got, want)
		}
	}
}
