package bounds

import (
	"fmt"
	"log/slog"
	"strconv"
	"strings"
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
		read             reader
	}{
		{"policies", "policies:\n", policyItem, 1000, readPolicies},
		{"policies in an agent", "policies:\n", policyItem, 1000, useEveryPolicy(t)},
		{"exceptions", "policies:\n- name: p\n  rate: 1/s\n  key: path\n  scope: instance\n  exceptions:\n", "  - {key: k%d, rate: 2/s}\n", 1000, readPolicies},
		{"descriptors", "domain: d\ndescriptors:\n", "- {key: k, value: v%d, rate_limit: {unit: second, requests_per_unit: 5}}\n", 1000, readEnvoy},
		{"routes", "version: 1\nroutes:\n", "- {path: /api/%d, policies: [p]}\n", 100, readRoutes},
		{"trace rows", "time,count\n", "17%08d,20\n", 100_000, readTrace},
	} {
		t.Run(c.name, func(t *testing.T) {
			mustBeLinear(t, c.usual, func(n int) func() error {
				var text strings.Builder
				for i := range n {
					fmt.Fprintf(&text, c.item, i)
				}
				path := testkit.File(t, c.head+text.String())
				return func() error { return c.read(path) }
			})
		})
	}
	t.Run("keys", func(t *testing.T) {
		path := testkit.File(t, "policies: [{name: p, rate: 1/h, key: path, scope: instance, max_keys: 2000000}]")
		mustBeLinear(t, 100_000, func(n int) func() error {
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

// mustBeLinear allows twice the tenfold, since tables grow by doubling. A square would be a hundredfold.
func mustBeLinear(t *testing.T, usual int, prepare func(n int) func() error) {
	t.Helper()
	var allocated [2]uint64
	for i, n := range []int{usual, 10 * usual} {
		var err error
		if allocated[i], err = measure(t, prepare(n)); err != nil {
			t.Fatal(err)
		}
	}
	if allocated[1] > 20*allocated[0] {
		t.Errorf("allocated %d bytes for %d, and %d for ten times as many", allocated[0], usual, allocated[1])
	}
}

func useEveryPolicy(t *testing.T) reader {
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
