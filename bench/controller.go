package main

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/bench/internal/scope"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/store/etcdstore"
)

const (
	tickPolicies = 1000
	tickAgents   = 10
	threeSignals = "rate: 100/s, adapt: {p99: 200ms, cpu: 80%, queue: 100}"
)

func controllerRows() []row {
	return []row{{
		name: "Controller tick: 1,000 adaptive policies, every setting rewritten", unit: "ms", bound: 1000, rounds: few,
		setup: func(t *scope.T) []contender {
			addr := startBusyController(t)
			return []contender{{"flyball", func(t *scope.T) float64 { return meanTick(t, addr) }}}
		},
	}}
}

// startBusyController returns its address once Prometheus gives a reading for every policy.
func startBusyController(t *scope.T) string {
	file := t.File("flyball.yaml", policyFile(tickPolicies, threeSignals))
	etcd := testserver.StartEtcd(t)
	server := testserver.StartPrometheus(t, []string{serveEveryPolicy(t, etcd.Addr)}, 5*time.Second)
	store, err := etcdstore.New(etcdstore.Config{Endpoints: []string{etcd.Addr}})
	t.Must(err)
	t.Cleanup(store.Close)
	addr := startProgram(t, "controller", "run", "--config.file="+file, "--etcd.endpoints="+etcd.Addr, "--prometheus.url="+server.URL, "--log.level=error")
	testserver.Eventually(t, "a p99 for every policy", func() bool {
		time.Sleep(time.Second)
		var status struct {
			Policies []struct{ Signals []struct{ Reading *float64 } }
		}
		t.Must(json.Unmarshal(get(t, addr, "/api/v1/policies"), &status))
		policies := status.Policies
		return len(policies) == tickPolicies && policies[0].Signals[0].Reading != nil && policies[tickPolicies-1].Signals[0].Reading != nil
	})
	reportRestlessly(t, store)
	return addr
}

// serveEveryPolicy is the address of a real agent that serves one request on each policy before each scrape.
// It follows etcd, since a controller reads only the agents of its own cluster.
func serveEveryPolicy(t *scope.T, etcd string) string {
	registry := prometheus.NewRegistry()
	a := startAgent(t, agent.Config{Etcd: []string{etcd}, Registerer: registry})
	metrics := promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		serveOneEach(a, tickPolicies)
		metrics.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func serveOneEach(a *agent.Agent, policies int) {
	for i := range policies {
		permit, _ := a.Limiter("p"+strconv.Itoa(i)).Acquire(context.Background(), agent.Request{})
		permit.Done()
	}
}

// reportRestlessly has every agent report a new load on every policy each second, which changes every census.
func reportRestlessly(t *scope.T, store *etcdstore.Store) {
	ctx, stop := context.WithCancel(context.Background())
	t.Cleanup(stop)
	for id := range tickAgents {
		registration := store.Register("agent-"+strconv.Itoa(id), func(wire.Report, int64) {})
		t.Cleanup(registration.Close)
		go func() {
			for ; ctx.Err() == nil; time.Sleep(time.Second) {
				loads := make(map[string]wire.Load, tickPolicies)
				for i := range tickPolicies {
					offered := 15 + 10*rand.Float64()
					loads["p"+strconv.Itoa(i)] = wire.Load{Offered: offered, Admitted: 10, Throttled: offered - 10}
				}
				registration.Report(wire.Report{Loads: loads})
			}
		}()
	}
}

// meanTick is by the controller's own metric, over the next two ticks.
func meanTick(t *scope.T, addr string) float64 {
	read := func() (seconds, ticks, writes float64) {
		samples := metricsOf(t, addr)
		return total(samples, "flyball_controller_tick_duration_seconds_sum"), total(samples, "flyball_controller_tick_duration_seconds_count"),
			total(samples, "flyball_controller_setting_writes_total")
	}
	seconds0, ticks0, writes0 := read()
	var seconds, ticks, writes float64
	testserver.Eventually(t, "two ticks", func() bool {
		time.Sleep(adaptive.Tick / 4)
		seconds, ticks, writes = read()
		return ticks >= ticks0+2
	})
	if each := (writes - writes0) / (ticks - ticks0); !(each >= tickPolicies/2) {
		t.Fatalf("a tick wrote %.0f settings, so the controller was not busy", each)
	}
	return 1000 * (seconds - seconds0) / (ticks - ticks0)
}
