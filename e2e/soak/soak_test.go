package soak

import (
	"flag"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/redislimit"
	"github.com/flyball/flyball/e2e/internal/rig"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

var length = flag.Duration("length", 15*time.Second, "how long the soak runs")

const (
	lasting, passing = 5, 5 // agents that stay throughout, and agents that are replaced in turn
	livePolicies     = 10   // each is replaced by one with a name never seen before
	step             = 50 * time.Millisecond
	churnEvery       = time.Second
	// In a shorter run the bounded stores, such as the history, are still filling, so only goroutines are judged.
	longEnoughForMemory = 25 * time.Minute
)

// policyFile has the fixed policies, and the churning ones from first on.
func policyFile(first int) string {
	var file strings.Builder
	file.WriteString(`
policies:
  - {name: checkout, rate: 100/s, adapt: {p99: 500ms}}
  - {name: users, rate: 1/s, key: ip, scope: instance}
  - {name: crowded, rate: 1/h, key: ip, scope: instance, max_keys: 500}
  - {name: quota, rate: 1/s, key: ip, scope: redis}
`)
	kinds := []string{"", ", adapt: {p99: 1s}", ", key: ip, scope: instance", ", key: ip, scope: redis"}
	for n := first; n < first+livePolicies; n++ {
		fmt.Fprintf(&file, "  - {name: p%d, rate: 5/s%s}\n", n, kinds[n%len(kinds)])
	}
	return file.String()
}

type service struct {
	*rig.Instance
	redis *redislimit.Client
}

func startService(t *testing.T, etcd, redisURL string) *service {
	quiet := slog.New(slog.DiscardHandler)
	redis, err := redislimit.New(t.Context(), redislimit.Config{URL: redisURL, Logger: quiet})
	testkit.Must(t, err)
	instance, err := rig.StartInstance(t.Context(), agent.Config{Etcd: []string{etcd}, Redis: redis, Logger: quiet}, http.NotFoundHandler())
	testkit.Must(t, err)
	return &service{instance, redis}
}

func (s *service) close() {
	s.Close()
	s.redis.Close()
}

// serve asks each policy about a key that is new, and returns how many admitted it.
func (s *service) serve(t *testing.T, key string, policies ...string) (admitted int) {
	for _, name := range policies {
		if l, ok := s.Agent.Lookup(name); ok {
			if permit, err := l.Acquire(t.Context(), agent.Request{Key: key}); err == nil {
				permit.Done()
				admitted++
			}
		}
	}
	return admitted
}

func TestMemoryAndGoroutinesStayFlatUnderChurn(t *testing.T) {
	etcd, redis := testserver.StartEtcd(t, "--auto-compaction-retention=5m"), testserver.StartRedis(t)
	file := filepath.Join(t.TempDir(), "flyball.yaml")
	testkit.Replace(t, file, policyFile(0))
	var fleet []*service
	var targets []string
	for range lasting + passing {
		fleet = append(fleet, startService(t, etcd.Addr, redis.URL))
		targets = append(targets, fleet[len(fleet)-1].Addr)
	}
	defer func() {
		for _, s := range fleet {
			s.close()
		}
	}()
	prometheus := testserver.StartPrometheus(t, targets[:lasting], 5*time.Second)
	controller := rig.StartController(t, "--config.file", file, "--etcd.endpoints", etcd.Addr, "--prometheus.url", prometheus.URL)

	var agents, controllers usage
	var keys, churns, admitted int
	ticker := time.NewTicker(step)
	defer ticker.Stop()
	sampleEvery := max(churnEvery, *length/180)
	for began := time.Now(); time.Since(began) < *length; <-ticker.C {
		for _, s := range fleet {
			keys++
			admitted += s.serve(t, strconv.Itoa(keys), "checkout", "users", "crowded", fmt.Sprint("p", churns+keys/len(fleet)%livePolicies))
		}
		admitted += fleet[keys/len(fleet)%len(fleet)].serve(t, strconv.Itoa(keys), "quota")
		if time.Since(began) > time.Duration(len(agents.heap))*sampleEvery {
			agents.addThisProcess()
			m := rig.Scrape(t, controller.Addr)
			// The collector's goal is twice what was live after it last ran.
			controllers.add(m["go_memstats_next_gc_bytes"]/2, m["go_goroutines"])
			if n := len(agents.heap) - 1; n%6 == 0 {
				t.Logf("%5.0fs: agents %.2f MiB, controller %.2f MiB", time.Since(began).Seconds(), agents.heap[n], controllers.heap[n])
			}
		}
		if time.Since(began) > time.Duration(churns+1)*churnEvery {
			churns++
			testkit.Replace(t, file, policyFile(churns))
			i := lasting + churns%passing
			fleet[i].close()
			fleet[i] = startService(t, etcd.Addr, redis.URL)
		}
	}
	t.Logf("%v: %d keys, %d policies and %d agents came and went; %d requests admitted", *length, keys, churns, churns, admitted)
	testserver.Eventually(t, "the newest policy to reach the oldest agent", func() bool {
		return slices.Contains(fleet[0].Agent.Status().Policies, fmt.Sprint("p", churns+livePolicies-1))
	})
	agents.wantFlat(t, "the agents")
	controllers.wantFlat(t, "the controller")
}

// usage is a process's samples, evenly spaced.
type usage struct{ heap, goroutines []float64 }

func (u *usage) add(heapBytes, goroutines float64) {
	u.heap, u.goroutines = append(u.heap, heapBytes/(1<<20)), append(u.goroutines, goroutines)
}

func (u *usage) addThisProcess() {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	u.add(float64(m.HeapAlloc), float64(runtime.NumGoroutine()))
}

func (u *usage) wantFlat(t *testing.T, who string) {
	const parts = 6
	heap, goroutines := medians(u.heap, parts), medians(u.goroutines, parts)
	t.Logf("%s, by sixths of the run: live heap %.2f MiB, goroutines %.0f", who, heap, goroutines)
	// One goroutine left behind by each change would add a third of the number of changes.
	if before, after := goroutines[parts-3], goroutines[parts-1]; after > 1.1*before+10 {
		t.Errorf("%s went from %.0f goroutines to %.0f", who, before, after)
	}
	if before, after := heap[parts-3], heap[parts-1]; *length >= longEnoughForMemory && after > 1.05*before+0.25 {
		t.Errorf("%s went from %.2f MiB to %.2f MiB", who, before, after)
	}
}

func medians(samples []float64, parts int) (each []float64) {
	for i := range parts {
		from := i * len(samples) / parts
		part := slices.Sorted(slices.Values(samples[from:max(from+1, (i+1)*len(samples)/parts)]))
		each = append(each, part[len(part)/2])
	}
	return each
}
