package soak

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/e2e/internal/rig"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

// TestOneBusyPolicyOfAThousand records all that real agents and a controller write, and finds what
// an hour of that takes in etcd. Half of the quiet policies are quotas.
func TestOneBusyPolicyOfAThousand(t *testing.T) {
	const warmUp = 5 * time.Second
	span := min(*length, time.Minute)
	for name, c := range map[string]struct {
		busy   string
		agents int
		// The load changes level this often, and is at most peak requests a second at each agent.
		change time.Duration
		peak   float64
	}{
		"one agent, a new load each second":  {"rate: 100/s", 1, time.Second, 400},
		"ten agents, a new load every 5 s":   {"rate: 1000/s", 10, 5 * time.Second, 400},
		"ten agents, twice a quota of 120/m": {"rate: 120/m", 10, time.Hour, 0.4},
	} {
		t.Run(name, func(t *testing.T) {
			etcd, fleet := startThousandPolicies(t, c.busy, c.agents)
			random := rand.New(rand.NewPCG(1, 0))
			offer := func(span time.Duration) {
				ticker := time.NewTicker(step)
				defer ticker.Stop()
				for began := time.Now(); time.Since(began) < span; <-ticker.C {
					rate := c.peak * []float64{1, 0.1, 0.5, 0.2}[time.Since(began)/c.change%4]
					for _, a := range fleet {
						for at := random.ExpFloat64(); at < rate*step.Seconds(); at += random.ExpFloat64() {
							a.Limiter("busy").Allow()
						}
					}
				}
			}
			offer(warmUp)
			writes := writesDuring(t, etcd, func() { offer(span) })
			for _, write := range writes {
				if key := string(write.KeyBytes()); path.Base(key) != "busy" {
					t.Fatalf("%s was written", key)
				}
			}
			perSecond := float64(len(writes)) / span.Seconds()
			megabytes := perSecond * time.Hour.Seconds() * bytesOfAWrite(t, testserver.StartEtcd(t), writes...) / 1e6
			t.Logf("%.1f writes a second, and %.1f MB an hour", perSecond, megabytes)
			if megabytes >= 10 {
				t.Error("that is not under 10 MB an hour")
			}
		})
	}
}

// startThousandPolicies returns once the controller has counted every agent under every policy.
func startThousandPolicies(t *testing.T, busy string, agents int) (*testserver.Etcd, []*agent.Agent) {
	const policies = 1000
	names := []string{"busy"}
	var file strings.Builder
	fmt.Fprintf(&file, "policies:\n  - {name: busy, %s}\n", busy)
	for i := 1; i < policies; i++ {
		names = append(names, fmt.Sprint("p", i))
		fmt.Fprintf(&file, "  - {name: %s, rate: %s}\n", names[i], []string{"100/s", "1000/d"}[i%2])
	}
	etcd := testserver.StartEtcd(t)
	controller := rig.StartController(t, "--config.file", testkit.File(t, file.String()), "--etcd.endpoints", etcd.Addr)
	fleet := make([]*agent.Agent, agents)
	for i := range fleet {
		a, err := agent.New(t.Context(), agent.Config{Etcd: []string{etcd.Addr}, Registerer: prometheus.NewRegistry(), Logger: slog.New(slog.DiscardHandler)})
		testkit.Must(t, err)
		t.Cleanup(func() { a.Close() })
		for _, name := range names {
			a.Limiter(name)
		}
		fleet[i] = a
	}
	testserver.Eventually(t, "every agent to use every policy", func() bool {
		status, _ := controller.Status() // one that fails has no policies
		uses := 0
		for _, p := range status.Policies {
			uses += p.Agents
		}
		return uses == policies*agents
	})
	return etcd, fleet
}

// writesDuring fails unless there are some.
func writesDuring(t *testing.T, etcd *testserver.Etcd, do func()) (writes []clientv3.Op) {
	client := etcd.Client()
	revision := func() int64 {
		response, err := client.Get(t.Context(), "any")
		testkit.Must(t, err)
		return response.Header.Revision
	}
	from := revision()
	do()
	to := revision()
	if to == from {
		t.Fatal("nothing was written")
	}
	for response := range client.Watch(t.Context(), "/", clientv3.WithPrefix(), clientv3.WithRev(from+1)) {
		testkit.Must(t, response.Err())
		for _, event := range response.Events {
			if from = event.Kv.ModRevision; from <= to {
				writes = append(writes, clientv3.OpPut(string(event.Kv.Key), string(event.Kv.Value)))
			}
		}
		if from >= to {
			break
		}
	}
	return writes
}
