package e2e

import (
	"context"
	"fmt"
	"log"
	"math"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/e2e/internal/rig"
	"github.com/flyball/flyball/internal/testserver"
)

// awaitSettled passes once three spans in a row are within 10% of the target. measure waits for one
// span and returns its mean.
func awaitSettled(t *testing.T, c *runningController, target float64, measure func(span time.Duration) float64) {
	t.Helper()
	const span, needed, longest = 5 * time.Second, 3, 3 * time.Minute
	began, streak := time.Now(), 0
	for streak < needed {
		if time.Since(began) > longest {
			t.Fatalf("not settled within 10%% of %g after %v", target, longest)
		}
		value, p := measure(span), c.policy()
		t.Logf("%3.0fs: %3.0f%% of the target, limit %.0f/s, %s", time.Since(began).Seconds(), 100*value/target, p.Rate, p.Decision.Reason)
		if streak++; math.Abs(value-target) > 0.1*target {
			streak = 0
		}
	}
	t.Logf("settled after %v", (time.Since(began) - needed*span).Round(time.Second))
}

// backlog is a queue of jobs that a request adds to without waiting.
type backlog struct {
	mu    sync.Mutex
	empty time.Time
}

const jobTime = 10 * time.Millisecond

func (b *backlog) add(http.ResponseWriter, *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.empty = time.Now().Add(max(0, time.Until(b.empty)) + jobTime)
}

func (b *backlog) jobs() float64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return float64(max(0, time.Until(b.empty)) / jobTime)
}

func TestHiddenBacklogSettlesAtItsTarget(t *testing.T) {
	s := newSite(t, `
policies:
  - name: checkout
    rate: 500/s
    adapt:
      signals: [{name: backlog, query: sum(jobs_waiting), target: 200}]
`)
	var b backlog
	instance := s.startInstance(b.add)
	instance.Registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "jobs_waiting"}, b.jobs))
	c, _ := s.startLoop(instance.Addr)
	c.awaitReading()
	s.offer(300, instance.Addr)
	awaitSettled(t, c, 200, func(span time.Duration) (mean float64) {
		const samples = 20
		for range samples {
			time.Sleep(span / samples)
			mean += b.jobs() / samples
		}
		return mean
	})
}

// busyService is a process of its own, so that its CPU is the service's alone. Its argument is
// etcd's address, and it prints its own.
func busyService() {
	instance, err := rig.StartInstance(context.Background(), agent.Config{Etcd: os.Args[1:]},
		http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			for began := time.Now(); time.Since(began) < 2*time.Millisecond; {
				continue
			}
		}))
	if err != nil {
		log.Fatal(err)
	}
	instance.Registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	fmt.Printf("listening on <%s>\n", instance.Addr)
	select {}
}

func TestCPUAloneSettlesAtItsTarget(t *testing.T) {
	const cores = 0.25 // about 100 requests a second
	s := newSite(t, fmt.Sprintf("policies: [{name: checkout, rate: 200/s, adapt: {cpu: %.4f%%}}]", 100*cores/float64(runtime.NumCPU())))
	service := testserver.Start(t, func() bool { return true }, "busy-service", s.etcd.Addr)
	var addr string
	testserver.Eventually(t, "the service's address", func() (found bool) {
		_, rest, _ := strings.Cut(service.Output(), "listening on <")
		addr, _, found = strings.Cut(rest, ">")
		return found
	})
	c, _ := s.startLoop(addr)
	c.awaitReading()
	s.offer(250, addr)
	awaitSettled(t, c, cores, func(span time.Duration) float64 {
		began, before := time.Now(), rig.Scrape(t, addr)
		time.Sleep(span)
		after := rig.Scrape(t, addr)
		used := after["process_cpu_seconds_total"] - before["process_cpu_seconds_total"]
		signal := after["flyball_cpu_busy_seconds_total"] - before["flyball_cpu_busy_seconds_total"]
		if signal*float64(runtime.NumCPU()) > 1.2*used+0.1 {
			t.Skip("under a CPU quota the signal is the container's, which the other tests share")
		}
		return used / time.Since(began).Seconds()
	})
}
