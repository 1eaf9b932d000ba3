package redislimit_test

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/redislimit"
	"github.com/flyball/flyball/policy"
)

type member struct {
	*agent.Agent
	registry *prometheus.Registry
}

// parse takes each policy as the inside of a YAML mapping, and gives it scope redis.
func parse(t *testing.T, policies ...string) []policy.Policy {
	t.Helper()
	text := "policies: [{scope: redis, " + strings.Join(policies, "}, {scope: redis, ") + "}]"
	parsed, err := policy.Parse("test.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

// join starts an agent. Its timeout is long, so that a busy machine does not pass for a slow Redis.
func join(t *testing.T, url string, policies ...string) member {
	t.Helper()
	return joinWith(t, redislimit.Config{URL: url, Timeout: 10 * time.Second}, agent.Config{Policies: parse(t, policies...)})
}

func joinWith(t *testing.T, redis redislimit.Config, cfg agent.Config) member {
	t.Helper()
	registry, silent := prometheus.NewRegistry(), slog.New(slog.DiscardHandler)
	redis.Logger = silent
	if redis.URL != "" {
		client, err := redislimit.New(t.Context(), redis)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = client.Close() })
		cfg.Redis = client
	}
	cfg.Registerer = registry
	if cfg.Logger == nil {
		cfg.Logger = silent
	}
	a, err := agent.New(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = a.Close() })
	return member{a, registry}
}

// metric sums a counter or gauge over its labels.
func (m member) metric(t *testing.T, name string) (sum float64) {
	t.Helper()
	families, err := m.registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	for _, family := range families {
		if family.GetName() == name {
			for _, series := range family.GetMetric() {
				sum += series.GetCounter().GetValue() + series.GetGauge().GetValue()
			}
			return sum
		}
	}
	t.Fatalf("there is no metric %s", name)
	return 0
}

func admitted(tries int, allow func() bool) (n int) {
	for range tries {
		if allow() {
			n++
		}
	}
	return n
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
