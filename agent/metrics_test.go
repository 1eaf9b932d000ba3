package agent

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/policy"
)

func TestMetricsPassPromtoolAndHoldNoKey(t *testing.T) {
	const secret = "sk-very-secret"
	c := startCluster(t, "name: p, rate: 1/h, adapt: {p99: 1s, cpu: 80%}, queue: {size: 1, timeout: 1s}, mode: shadow",
		"name: guarded, rate: 10000/s, adapt: {p99: 1s}", "name: model, adapt: {first_token: 1s}",
		"name: tiers, rate: 1/h, key: caller, scope: instance, plan: caller, plans: {pro: {rate: 2/h}}",
		"name: keyed, rate: 1/h, key: caller, scope: redis, exceptions: [{key: "+secret+", block: true}]")
	a := start(t, c.config())
	mustAcquire(t, a.Limiter("p"), Request{}).Done()
	a.Limiter("model")
	a.Limiter("tiers").Check(Request{Key: secret, Plan: "gold"})
	testserver.Eventually(t, "a baseline", func() bool {
		for range 20 {
			permit := mustAcquire(t, a.Limiter("guarded"), Request{})
			time.Sleep(time.Millisecond)
			permit.Done()
		}
		return a.Limiter("guarded").Stats().Guard.Baseline > 0
	})
	_, err := a.Limiter("keyed").Acquire(t.Context(), Request{Key: secret})
	text := a.metrics()
	if all := fmt.Sprintf("%s %s %v %#[3]v %+v", text, a.logs, err, a.Status()); err == nil || strings.Contains(all, secret) {
		t.Errorf("the key was admitted or shown:\n%s", all)
	}
	if got, want := strings.Count(text, "# TYPE"), len(newCollector(a.Agent, nil).all); got != want {
		t.Errorf("%d metrics were checked, of %d", got, want)
	}
	check := exec.CommandContext(t.Context(), testserver.Find(t, "promtool"), "check", "metrics")
	check.Stdin = strings.NewReader(text)
	if out, err := check.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}

func TestMetricsCountRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := startWith(t, "name: p, rate: 2/s, concurrency: 9", "name: unused, rate: 1/s")
		l := a.Limiter("p")
		first, second := mustAcquire(t, l, Request{}), mustAcquire(t, l, Request{})
		defer second.Done()
		l.Allow()
		time.Sleep(30 * time.Millisecond)
		first.Done()
		a.wantMetrics(
			`flyball_requests_admitted_total{policy="p"} 2`,
			`flyball_requests_refused_total{policy="p",reason="rate"} 1`,
			`flyball_request_duration_seconds_bucket{policy="p",le="0.028"} 0`,
			`flyball_request_duration_seconds_bucket{policy="p",le="0.032"} 1`,
			`flyball_queue_length{policy="p"} 1`,
			`flyball_in_flight_limit{policy="p"} 9`,
			`flyball_rate_limit{policy="p"} 2`,
			`flyball_agent_policies 2`,
		)
		if text := a.metrics(); strings.Contains(text, "unused") || strings.Contains(text, "cpu") {
			t.Errorf("an unused policy, or CPU with no objective, in:\n%s", text)
		}
	})
}

func TestNoCPULeavesCPUOut(t *testing.T) {
	a := start(t, Config{Policies: parse(t, "name: p, rate: 1/s, adapt: {cpu: 80%}"), NoCPU: true})
	if a.Limiter("p"); strings.Contains(a.metrics(), "cpu") {
		t.Error("CPU is reported")
	}
}

func TestRegistryTakesOneAgentAtATime(t *testing.T) {
	first := startWith(t, "name: p, rate: 1/s")
	cfg := Config{Policies: parse(t, "name: p, rate: 1/s"), Registerer: first.registry}
	if _, err := New(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), "its own Registerer") {
		t.Fatalf("got %v", err)
	}
	first.wantMetrics("flyball_agent_policies 1")
	_ = first.Close()
	second, err := New(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	_ = second.Close()
}

func TestBadConfigIsAnError(t *testing.T) {
	for want, cfg := range map[string]Config{
		"set Etcd, File or Policies": {},
		"missing.yaml":               {File: "missing.yaml"},
		"rate":                       {Policies: []policy.Policy{{Name: "p"}}},
		"password":                   {Etcd: []string{"127.0.0.1:1"}, User: "u"},
	} {
		cfg.Registerer = prometheus.NewRegistry()
		if _, err := New(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want it to mention %q", err, want)
		}
	}
}
