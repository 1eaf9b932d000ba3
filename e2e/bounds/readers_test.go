package bounds

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/internal/rls/envoyconfig"
	"github.com/flyball/flyball/internal/sidecar/proxy"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/sim/scenario"
	"github.com/flyball/flyball/sim/trace"
)

type reader func(path string) error

func readPolicies(path string) error {
	_, err := policy.LoadFile(path)
	return err
}

func readRoutes(path string) error {
	_, err := proxy.LoadRoutes(path)
	return err
}

func readEnvoy(path string) error {
	_, err := (&envoyconfig.Source{Path: path}).Load()
	return err
}

func readScenario(path string) error {
	_, err := scenario.Load(path)
	return err
}

func readTrace(path string) error {
	t, err := trace.Open(context.Background(), path, trace.Options{})
	if err != nil {
		return err
	}
	return t.Close()
}

// stateReader gives the agent's log as the error, since a bad state file does not stop it.
func stateReader(t *testing.T) reader {
	return func(path string) error {
		var log strings.Builder
		a, err := agent.New(t.Context(), agent.Config{
			Etcd: []string{testserver.FreeAddr(t)}, StartTimeout: time.Millisecond, StateFile: path,
			Registerer: prometheus.NewRegistry(), Logger: slog.New(slog.NewTextHandler(&log, nil)),
		})
		if err != nil {
			return err
		}
		a.Close()
		return errors.New(log.String())
	}
}

// measure returns the bytes that work allocates. They bound its memory, and do not vary with the
// machine's load as the time does, which is only logged.
func measure(t *testing.T, work func() error) (uint64, error) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	start := time.Now()
	err := work()
	took := time.Since(start)
	runtime.ReadMemStats(&after)
	allocated := after.TotalAlloc - before.TotalAlloc
	t.Logf("%.1f MiB in %v", float64(allocated)/(1<<20), took.Round(10*time.Microsecond))
	return allocated, err
}
