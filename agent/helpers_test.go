package agent

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"
	"go.uber.org/goleak"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/policy"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fixture is an Agent with its own registry and log.
type fixture struct {
	*Agent
	t        *testing.T
	registry *prometheus.Registry
	logs     *testkit.Log
}

func start(t *testing.T, cfg Config) *fixture {
	t.Helper()
	f := &fixture{t: t, registry: prometheus.NewPedanticRegistry(), logs: &testkit.Log{}}
	cfg.Registerer, cfg.Logger = f.registry, slog.New(slog.NewTextHandler(f.logs, nil))
	var err error
	f.Agent, err = New(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = f.Close() })
	return f
}

// startWith takes each policy as the inside of a YAML mapping.
func startWith(t *testing.T, policies ...string) *fixture {
	t.Helper()
	return start(t, Config{Policies: parse(t, policies...)})
}

func fileOf(policies ...string) []byte {
	return []byte("policies: [{" + strings.Join(policies, "}, {") + "}]")
}

func parse(t *testing.T, policies ...string) []policy.Policy {
	t.Helper()
	parsed, err := policy.Parse("test.yaml", fileOf(policies...))
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

// replace delivers new policies, as a watcher would.
func (f *fixture) replace(policies ...string) {
	f.t.Helper()
	parsed := parse(f.t, policies...)
	f.update(func(s *sources) { s.code, s.fromCode = parsed, nil })
}

func (f *fixture) metrics() string {
	f.t.Helper()
	families, err := f.registry.Gather()
	if err != nil {
		f.t.Fatal(err)
	}
	var text strings.Builder
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(&text, family); err != nil {
			f.t.Fatal(err)
		}
	}
	return text.String()
}

func (f *fixture) wantMetrics(lines ...string) {
	f.t.Helper()
	text := f.metrics()
	for _, line := range lines {
		if !strings.Contains(text, "\n"+line+"\n") {
			f.t.Errorf("no line %s in:\n%s", line, text)
		}
	}
}

func (f *fixture) wantLog(text string) {
	f.t.Helper()
	if !strings.Contains(f.logs.String(), text) {
		f.t.Errorf("no %q in the log:\n%s", text, f.logs)
	}
}

func wantAdmitted(t *testing.T, want, calls int, allow func() bool) {
	t.Helper()
	got := 0
	for range calls {
		if allow() {
			got++
		}
	}
	if got != want {
		t.Errorf("admitted %d of %d, want %d", got, calls, want)
	}
}

func wantRefusal(t *testing.T, err error, reason Reason) *Refusal {
	t.Helper()
	refusal, ok := errors.AsType[*Refusal](err)
	if !ok || !errors.Is(err, ErrRefused) || refusal.Reason != reason {
		t.Fatalf("got %v, want a refusal for %s", err, reason)
	}
	return refusal
}

func mustAcquire(t *testing.T, l *Limiter, req Request) *Permit {
	t.Helper()
	permit, err := l.Acquire(t.Context(), req)
	if err != nil {
		t.Fatal(err)
	}
	return &permit
}
