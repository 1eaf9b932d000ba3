package wayin

import (
	"log/slog"
	"runtime"
	"testing"
	"weak"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/policy"
)

func TestAWarningDoesNotKeepARemovedLimiter(t *testing.T) {
	log := slog.New(slog.DiscardHandler)
	a, err := agent.New(t.Context(), agent.Config{
		Policies: []policy.Policy{{Name: "p", Concurrency: 1}}, Registerer: prometheus.NewRegistry(), Logger: log,
	})
	if err != nil {
		t.Fatal(err)
	}
	defer a.Close()
	way := &Way{Log: log}
	l, _ := a.Lookup("p")
	way.Review(l)
	removed := weak.Make(l)
	a.RemovePolicies("p")
	runtime.GC()
	if removed.Value() != nil || way.count.Load() != 1 {
		t.Errorf("after %d warnings, the limiter is kept: %t", way.count.Load(), removed.Value() != nil)
	}
}
