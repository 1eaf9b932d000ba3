package main

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/bench/internal/scope"
	"github.com/flyball/flyball/policy"
)

const (
	// ampleRate is ampleLimit as a policy's fields.
	ampleRate = "rate: 100000000/24h, burst: 100000000"
	// perKeyBurst is never used up, and refills so slowly that no contender can forget a key.
	perKeyBurst = 1_000_000
	perKey      = "rate: 1/h, burst: 1000000, scope: instance"
)

// limit is a count in each period, which may all be used at once.
type limit struct {
	count  int
	period time.Duration
}

// ampleLimit is about a thousand requests a second, with a burst that outlasts any turn.
var ampleLimit = limit{100_000_000, 24 * time.Hour}

func (l limit) perSecond() float64 { return float64(l.count) / l.period.Seconds() }

func (l limit) fields(algorithm string) string {
	fields := fmt.Sprintf("rate: %d/%.0fs, algorithm: %s", l.count, l.period.Seconds(), algorithm)
	if algorithm == "token_bucket" {
		fields += ", burst: " + strconv.Itoa(l.count)
	}
	return fields
}

// policyFile has n policies with these fields, named p0, p1 and so on.
func policyFile(n int, fields string) []byte {
	text := []byte("policies:\n")
	for i := range n {
		text = fmt.Appendf(text, "  - {name: p%d, %s}\n", i, fields)
	}
	return text
}

func policies(t *scope.T, n int, fields string) []policy.Policy {
	parsed, err := policy.Parse("bench", policyFile(n, fields))
	t.Must(err)
	return parsed
}

// startAgent always registers the metrics.
func startAgent(t *scope.T, cfg agent.Config) *agent.Agent {
	if cfg.Registerer == nil {
		cfg.Registerer = prometheus.NewRegistry()
	}
	cfg.Logger = slog.New(slog.DiscardHandler)
	a, err := agent.New(context.Background(), cfg)
	t.Must(err)
	t.Cleanup(func() { _ = a.Close() })
	return a
}

func agentWith(t *scope.T, n int, fields string) *agent.Agent {
	return startAgent(t, agent.Config{Policies: policies(t, n, fields)})
}

func embed(t *scope.T, fields string) *agent.Limiter { return agentWith(t, 1, fields).Limiter("p0") }

func userKeys(n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = "user-" + strconv.Itoa(i)
	}
	return keys
}
