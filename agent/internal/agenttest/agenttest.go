// Package agenttest starts agents for the tests of the integrations.
package agenttest

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/policy"
)

// Start takes each policy as the inside of a YAML mapping, such as "name: api, rate: 5/s".
func Start(t testing.TB, policies ...string) *agent.Agent {
	t.Helper()
	parsed, err := policy.Parse("test.yaml", []byte("policies: [{"+strings.Join(policies, "}, {")+"}]"))
	if err != nil {
		t.Fatal(err)
	}
	return StartConfig(t, agent.Config{Policies: parsed})
}

// StartConfig starts a silent agent with its own registry, and closes it when the test ends.
func StartConfig(t testing.TB, cfg agent.Config) *agent.Agent {
	t.Helper()
	cfg.Registerer, cfg.Logger = prometheus.NewRegistry(), slog.New(slog.DiscardHandler)
	a, err := agent.New(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = a.Close() })
	return a
}

// Limiter starts an agent with one policy, named api, which has these fields and scope: instance.
func Limiter(t testing.TB, fields string) *agent.Limiter {
	t.Helper()
	return Start(t, "name: api, scope: instance, "+fields).Limiter("api")
}
