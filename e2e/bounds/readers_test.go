package bounds

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/sim/scenario"
	"github.com/flyball/flyball/sim/trace"
)

func readPolicies(path string) error {
	_, err := policy.LoadFile(path)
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
func stateReader(t *testing.T) testkit.Reader {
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
