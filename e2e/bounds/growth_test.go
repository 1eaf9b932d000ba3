package bounds

import (
	"log/slog"
	"strconv"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/policy"
)

func TestTenTimesTheJobTakesTenTimesTheMemory(t *testing.T) {
	const policyItem = "- {name: p%d, rate: 100/s, adapt: {p99: 200ms}}\n"
	for _, c := range []struct {
		name, head, item string
		usual            int
		read             testkit.Reader
	}{
		{"policies", "policies:\n", policyItem, 1000, readPolicies},
		{"policies in an agent", "policies:\n", policyItem, 1000, useEveryPolicy(t)},
		{"exceptions", "policies:\n- name: p\n  rate: 1/s\n  key: path\n  scope: instance\n  exceptions:\n", "  - {key: k%d, rate: 2/s}\n", 1000, readPolicies},
		{"trace rows", "time,count\n", "17%08d,20\n", 100_000, readTrace},
	} {
		t.Run(c.name, func(t *testing.T) { testkit.MustReadLinearly(t, c.read, c.head, c.item, c.usual) })
	}
	t.Run("keys", func(t *testing.T) {
		path := testkit.File(t, "policies: [{name: p, rate: 1/h, key: path, scope: instance, max_keys: 2000000}]")
		testkit.MustBeLinear(t, 100_000, func(n int) func() error {
			return func() error {
				return withAgent(t, path, func(a *agent.Agent) {
					for i := range n {
						a.Limiter("p").AllowKey(strconv.Itoa(i))
					}
				})
			}
		})
	})
}

func useEveryPolicy(t *testing.T) testkit.Reader {
	return func(path string) error {
		policies, err := policy.LoadFile(path)
		if err != nil {
			return err
		}
		return withAgent(t, path, func(a *agent.Agent) {
			for _, p := range policies {
				a.Limiter(p.Name).Allow()
			}
		})
	}
}

func withAgent(t *testing.T, path string, use func(*agent.Agent)) error {
	a, err := agent.New(t.Context(), agent.Config{File: path, Registerer: prometheus.NewRegistry(), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	defer a.Close()
	use(a)
	return nil
}
