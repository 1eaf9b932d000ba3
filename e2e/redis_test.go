package e2e

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flyball/flyball/agent/redislimit"
	"github.com/flyball/flyball/e2e/internal/rig"
	"github.com/flyball/flyball/internal/loadgen"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

func TestTheControllerAdaptsARateKeptInRedis(t *testing.T) {
	const start, offered = 200, 400
	s := newSite(t, `
policies:
  - name: checkout
    rate: 200/s
    scope: redis
    adapt: {min_rate: 20/s, signals: [{name: backlog, query: max(backlog), target: 100}]}`)
	var backlog atomic.Int64
	backlog.Store(150)
	exporter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "backlog", backlog.Load()) }))
	t.Cleanup(exporter.Close)

	url := testserver.StartRedis(t).URL
	var fleet []*rig.Instance
	for range 2 {
		client, err := redislimit.New(t.Context(), redislimit.Config{URL: url, Timeout: 10 * time.Second})
		testkit.Must(t, err)
		t.Cleanup(func() { client.Close() })
		config := s.agentConfig()
		config.Redis = client
		instance, err := rig.StartInstance(context.Background(), config, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		testkit.Must(t, err)
		t.Cleanup(instance.Close)
		fleet = append(fleet, instance)
	}
	c, _ := s.startLoop(exporter.Listener.Addr().String(), fleet[0].Addr, fleet[1].Addr)
	load := s.offer(offered, fleet[0].Addr, fleet[0].Addr, fleet[0].Addr, fleet[1].Addr)

	c.await("a cut", func(p rig.PolicyStatus) bool { return p.Rate < 0.8*start })
	// At its target the signal moves the rate little, and the mean over the span allows for the rest.
	backlog.Store(100)
	c.await("a reading at the target", func(p rig.PolicyStatus) bool {
		reading := p.Signals[0].Reading
		return reading != nil && *reading == 100
	})
	const span, samples = 5 * time.Second, 50
	from, cut := time.Now(), 0.0
	for range samples {
		time.Sleep(span / samples)
		cut += (enforced(fleet[0]) + enforced(fleet[1])) / 2 / samples
	}
	admitted := load.Between(from, time.Now(), time.Minute).Admitted
	t.Logf("admitted %.1f/s at a rate of %.1f/s", admitted, cut)
	if cut >= start || math.Abs(admitted/cut-1) > 0.1 {
		t.Error("the fleet does not admit within 10% of a lowered rate")
	}
	backlog.Store(10)
	testserver.Eventually(t, "a raise", func() bool { return enforced(fleet[0]) > 1.1*cut })
	for _, instance := range fleet {
		if n := instance.Agent.Limiter(loadgen.Policy).Stats().Fallbacks; n > 0 {
			t.Errorf("%d decisions were made without Redis", n)
		}
	}
}
