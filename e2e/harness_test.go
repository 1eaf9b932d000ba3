package e2e

import (
	"context"
	"flag"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/e2e/internal/rig"
	"github.com/flyball/flyball/internal/handle"
	"github.com/flyball/flyball/internal/loadgen"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

const scrapeInterval = time.Second

func TestMain(m *testing.M) {
	// These tests mostly wait, so more can run at once than there are cores.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	// This puts the test binary on PATH under that name.
	testscript.Main(m, map[string]func(){"busy-service": busyService})
}

// site is an etcd and a policy file.
type site struct {
	t    *testing.T
	etcd *testserver.Etcd
	file string
}

func newSite(t *testing.T, policies string) *site {
	t.Helper()
	t.Parallel()
	s := &site{t: t, etcd: testserver.StartEtcd(t), file: filepath.Join(t.TempDir(), "flyball.yaml")}
	s.write(policies)
	return s
}

func (s *site) write(policies string) {
	s.t.Helper()
	testkit.Must(s.t, os.WriteFile(s.file, []byte(policies), 0o600))
}

func (s *site) agentConfig() agent.Config {
	return agent.Config{Etcd: []string{s.etcd.Addr}, Logger: slog.New(slog.DiscardHandler)}
}

// startInstance starts a service that answers at once, unless work is given.
func (s *site) startInstance(work http.HandlerFunc) *rig.Instance {
	s.t.Helper()
	if work == nil {
		work = func(http.ResponseWriter, *http.Request) {}
	}
	instance, err := rig.StartInstance(context.Background(), s.agentConfig(), work)
	testkit.Must(s.t, err)
	s.t.Cleanup(instance.Close)
	return instance
}

// offer keeps a load on some instances until the test ends.
func (s *site) offer(perSecond float64, addrs ...string) *loadgen.Load {
	load, done := loadgen.NewLoad(1), make(chan struct{})
	go func() {
		defer close(done)
		load.Offer(s.t.Context(), addrs, perSecond, time.Hour)
		load.Close()
	}()
	s.t.Cleanup(func() { <-done })
	return load
}

// operate runs one of the operator's commands.
func (s *site) operate(args ...string) string {
	s.t.Helper()
	out, err := exec.Command(testserver.Program(s.t, "controller"), append(args, "--timeout=30s", "--etcd.endpoints", s.etcd.Addr)...).CombinedOutput()
	if err != nil {
		s.t.Fatalf("controller %v: %v\n%s", args, err, out)
	}
	return string(out)
}

type runningController struct {
	*rig.Controller
	t *testing.T
}

func (s *site) startController(flags ...string) *runningController {
	s.t.Helper()
	flags = append([]string{"--config.file", s.file, "--etcd.endpoints", s.etcd.Addr}, flags...)
	return &runningController{rig.StartController(s.t, flags...), s.t}
}

// startLoop starts a Prometheus that scrapes the targets, and a controller that reads it.
func (s *site) startLoop(targets ...string) (*runningController, *testserver.Prometheus) {
	s.t.Helper()
	prometheus := testserver.StartPrometheus(s.t, targets, scrapeInterval)
	return s.startController("--prometheus.url", prometheus.URL), prometheus
}

func (c *runningController) status() rig.Status {
	c.t.Helper()
	status, err := c.Status()
	testkit.Must(c.t, err)
	return status
}

func (c *runningController) policy() rig.PolicyStatus {
	c.t.Helper()
	return c.status().Policy(loadgen.Policy)
}

func (c *runningController) await(what string, done func(rig.PolicyStatus) bool) (p rig.PolicyStatus) {
	c.t.Helper()
	testserver.Eventually(c.t, what, func() bool {
		p = c.policy()
		return done(p)
	})
	return p
}

func (c *runningController) awaitReading() {
	c.t.Helper()
	c.await("a reading", func(p rig.PolicyStatus) bool { return len(p.Signals) > 0 && p.Signals[0].Reading != nil })
}

func enforced(i *rig.Instance) float64 {
	return handle.Params(i.Agent.Limiter(loadgen.Policy)).Rule.Rate
}

func awaitEnforced(t *testing.T, i *rig.Instance, rate float64) {
	t.Helper()
	testserver.Eventually(t, "the agent to enforce the expected rate", func() bool { return enforced(i) == rate })
}
