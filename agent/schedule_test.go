package agent_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/internal/handle"
	"github.com/flyball/flyball/policy"
)

func TestAgentFollowsASchedule(t *testing.T) {
	// A synctest bubble starts at midnight UTC on 1 January 2000.
	const text = `policies: [{name: shop, rate: 5/s, schedule: [{name: sale, zone: UTC, start: 2000-01-01 00:01, end: 2000-01-01 00:02, rate: 9/s}]}]`
	path := filepath.Join(t.TempDir(), "flyball.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	policies, err := policy.LoadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for source, config := range map[string]agent.Config{"file": {File: path}, "code": {Policies: policies}} {
		synctest.Test(t, func(t *testing.T) {
			config.Registerer, config.Logger = prometheus.NewRegistry(), slog.New(slog.DiscardHandler)
			a, err := agent.New(t.Context(), config)
			if err != nil {
				t.Fatal(err)
			}
			defer a.Close()
			shop := a.Limiter("shop")
			time.Sleep(2 * time.Second)
			for minute, want := range []float64{5, 9, 5} {
				if got := handle.Params(shop).Rule.Rate; got != want {
					t.Errorf("from %s, in minute %d: the rate is %v, want %v", source, minute, got, want)
				}
				time.Sleep(time.Minute)
			}
		})
	}
}
