package httplimit_test

import (
	"bytes"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/httplimit"
	"github.com/flyball/flyball/policy"
)

func TestAP99PolicyOfOnlyStreamsNamesFirstToken(t *testing.T) {
	second := policy.Duration(time.Second)
	for name, c := range map[string]struct {
		adapt          policy.Adapt
		streamEvery    int
		wantedWarnings int
	}{
		"all streams": {policy.Adapt{P99: second}, 1, 1},
		"some":        {policy.Adapt{P99: second}, 2, 0},
		"first_token": {policy.Adapt{FirstToken: second}, 1, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			var log bytes.Buffer
			a, err := agent.New(t.Context(), agent.Config{
				Policies:   []policy.Policy{{Name: "api", Scope: policy.Instance, Adapt: &c.adapt}},
				Registerer: prometheus.NewRegistry(), Logger: slog.New(slog.NewTextHandler(&log, nil)),
			})
			if err != nil {
				t.Fatal(err)
			}
			for i := range 100 {
				record(httplimit.Handler(a.Limiter("api"), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
					if i%c.streamEvery == 0 {
						sendEvents(w, oneToken)
					}
				})), "/")
				time.Sleep(100 * time.Millisecond)
			}
			_ = a.Close()
			if got := strings.Count(log.String(), "adapt.first_token"); got != c.wantedWarnings {
				t.Errorf("%s: %d warnings, want %d:\n%s", name, got, c.wantedWarnings, &log)
			}
		})
	}
}
