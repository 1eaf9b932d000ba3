//go:build linux && !race

package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/flyball/flyball/bench/arena/internal/workload"
	"github.com/flyball/flyball/bench/internal/scope"
	"github.com/flyball/flyball/internal/quantile"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/sim"
)

// saturate offers twice capacity to a handler that only computes, in the background. The function
// that it returns waits for the end of the load.
func saturate(t *scope.T, a *arena, s *service, with setup, length time.Duration) (d deployment, finish func() requests) {
	a.program(t, "cmd/controller") // now, or capacity would be stale by the time that it is built
	planned := schedule([]sim.Phase{{For: length, Rate: 2 * a.capacity(t, s)}}, s.endpoints, 1)
	d = a.deploy(t, s, with)
	testserver.Eventually(t, "the agent to have its policy", func() bool {
		page, _ := scrape(d.metrics, time.Second)
		return strings.Contains(page, "\nflyball_agent_policies 1\n")
	})
	finish = sync.OnceValue(func() requests { return startLoad(d.client, planned).finish(length, s.target) })
	go finish()
	t.Cleanup(func() { finish() })
	return d, finish
}

func TestSaturatedServiceStaysConnected(t *testing.T) {
	testserver.Find(t, "etcd")
	// An agent's registration has a lease of 3 s, so this is long enough to lose it.
	const length, scrapeTimeout = 6 * time.Second, 2 * time.Second
	inArena(t, options{}, func(t *scope.T, a *arena) {
		s := serviceNamed("hash-4ms")
		with := withTarget(flyball, s)
		with.controller = true
		d, finish := saturate(t, a, s, with, length)
		for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(250 * time.Millisecond) {
			page, err := scrape(d.metrics, scrapeTimeout)
			t.Must(err)
			if !strings.Contains(page, "\nflyball_agent_controller_present 1\n") {
				t.Fatalf("the agent lost sight of the controller")
			}
			if n := registeredAgents(t, d); n != 1 {
				t.Fatalf("the controller sees %d agents, want 1", n)
			}
		}
		if seen := finish(); len(seen.with(refused)) == 0 {
			t.Fatalf("none of %d requests was refused, so the service was not saturated", len(seen))
		}
	})
}

func registeredAgents(t *scope.T, d deployment) int {
	page, err := scrape(d.controller+"/api/v1/policies", time.Minute)
	t.Must(err)
	var status struct{ Agents []json.RawMessage }
	t.Must(json.Unmarshal([]byte(page), &status))
	return len(status.Agents)
}

func TestShadowP99ShowsWaitingClients(t *testing.T) {
	testserver.Find(t, "etcd")
	const length = 4 * time.Second
	inArena(t, options{}, func(t *scope.T, a *arena) {
		s := serviceNamed("hash-4ms")
		shadow := fmt.Sprintf("{name: %s, mode: shadow, adapt: {p99: %v}}", workload.Policy, s.target)
		d, finish := saturate(t, a, s, setup{contender: flyball, policies: []string{shadow}, controller: true}, length)
		time.Sleep(length / 2)
		page, err := scrape(d.metrics, time.Minute) // it waits in the same queue as the clients
		t.Must(err)
		if waited := finish().between(0, length/2).p99(); waited <= s.target {
			t.Fatalf("the clients' p99 is %v, so the service was not saturated", waited)
		}
		if p99 := exportedP99(t, page); !(p99 > s.target.Seconds()) {
			t.Fatalf("the exported p99 is %s while clients wait, want over %v", millis(p99), s.target)
		}
	})
}

// exportedP99 is in seconds, as a query would work it out.
func exportedP99(t *scope.T, page string) float64 {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(page))
	t.Must(err)
	var buckets []quantile.Bucket
	for _, series := range families["flyball_request_duration_seconds"].GetMetric() {
		for _, b := range series.GetHistogram().GetBucket() {
			buckets = append(buckets, quantile.Bucket{Bound: b.GetUpperBound(), Count: float64(b.GetCumulativeCount())})
		}
	}
	return quantile.Of(0.99, buckets)
}
