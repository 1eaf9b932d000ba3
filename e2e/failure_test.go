package e2e

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/e2e/internal/rig"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/store/etcdstore"
)

const (
	settingKey = "/flyball/control/settings/checkout"
	// With no source of signals this policy's limit stays wherever it is.
	adaptivePolicy = "policies: [{name: checkout, rate: 500/s, adapt: {p99: 1s}}]"
	throttledRate  = 123
	severalTicks   = 3 * adaptive.Tick
)

// startThrottled gives a site where an earlier controller had cut the limit, and an agent that has the whole of it.
func startThrottled(t *testing.T) (*site, *runningController, *rig.Instance) {
	t.Helper()
	s := newSite(t, adaptivePolicy)
	policies, err := policy.LoadFile(s.file)
	testkit.Must(t, err)
	setting := wire.Start(policies[0])
	setting.SetRate(throttledRate)
	value, err := wire.Encode(setting)
	testkit.Must(t, err)
	s.etcd.Ctl("put", settingKey, string(value))
	c, instance := s.startController(), s.startInstance(nil)
	s.awaitPublished(`"agents":1`)
	awaitEnforced(t, instance, throttledRate)
	return s, c, instance
}

func (s *site) awaitPublished(text string) {
	s.t.Helper()
	store, err := etcdstore.New(etcdstore.Config{Endpoints: []string{s.etcd.Addr}})
	testkit.Must(s.t, err)
	defer store.Close()
	testserver.Eventually(s.t, "etcd's setting to have "+text, func() bool {
		snapshot, err := store.Snapshot(s.t.Context())
		if err != nil || snapshot.Settings["checkout"] == nil {
			return false
		}
		value, err := wire.Encode(snapshot.Settings["checkout"])
		return err == nil && strings.Contains(string(value), text)
	})
}

func wantHeld(t *testing.T, instance *rig.Instance, rate float64) {
	t.Helper()
	for end := time.Now().Add(severalTicks); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		if got := enforced(instance); got != rate {
			t.Fatalf("the agent enforces %g/s, want it held at %g/s", got, rate)
		}
	}
}

func TestPrometheusNaNEmptyHungOrDownHoldsTheLimitAndShowsIt(t *testing.T) {
	s := newSite(t, `
policies:
  - name: checkout
    rate: 100/s
    adapt: {min_rate: 80/s, signals: [{name: pressure, query: max(pressure), target: 10}]}
`)
	instance := s.startInstance(nil)
	pressure := prometheus.NewGauge(prometheus.GaugeOpts{Name: "pressure"})
	pressure.Set(20)
	instance.Registry.MustRegister(pressure)
	c, server := s.startLoop(instance.Addr)
	s.offer(150, instance.Addr)
	c.await("a cut", func(p rig.PolicyStatus) bool { return p.Rate == 80 })

	holds := func(failure, cause string) {
		t.Helper()
		p := c.await("no data when "+failure, func(p rig.PolicyStatus) bool {
			return p.Decision.Reason == "no_data" && p.Signals[0].Reading == nil && strings.Contains(p.Decision.Text, cause)
		})
		time.Sleep(severalTicks)
		if later := c.policy(); p.Rate != 80 || later.Rate != 80 {
			t.Errorf("%s: the limit went from 80/s to %g/s and %g/s", failure, p.Rate, later.Rate)
		}
		if out := s.operate("status"); !strings.Contains(out, cause) {
			t.Errorf("%s: status says:\n%s", failure, out)
		}
	}
	pressure.Set(math.NaN())
	holds("NaN", "NaN")
	instance.Registry.Unregister(pressure)
	holds("empty", "no series")

	server.Freeze()
	s.startInstance(nil)
	s.awaitPublished(`"agents":2`) // the census does not wait for Prometheus
	server.Stop()
	holds("down", "connect")

	pressure.Set(1)
	instance.Registry.MustRegister(pressure)
	server.Restart()
	c.await("control to resume", func(p rig.PolicyStatus) bool { return p.Rate > 80 })
}

func TestNoControllerAgentsHoldAndOperatorsStillSteer(t *testing.T) {
	s, c, instance := startThrottled(t)
	c.Stop()
	testserver.Eventually(t, "the agent to notice", func() bool { return !instance.Agent.Status().Controller })
	wantHeld(t, instance, throttledRate)
	if out := s.operate("status"); !strings.Contains(out, "No controller is running") || !strings.Contains(out, "123/s") {
		t.Errorf("status says:\n%s", out)
	}
	s.operate("pin", "checkout", "7/s")
	awaitEnforced(t, instance, 7)
	s.operate("unpin", "checkout")
	awaitEnforced(t, instance, throttledRate)
}

func TestLeaderCrashStandbyResumesFromThePublishedSetting(t *testing.T) {
	s, leader, instance := startThrottled(t)
	standby := s.startController()
	if role := standby.status().Role; role != "standby" {
		t.Fatalf("the second controller is the %s", role)
	}
	leader.Stop()
	began := time.Now()
	testserver.Eventually(t, "the standby to lead", func() bool { return standby.status().Role == "leader" })
	t.Logf("the standby took over after %v", time.Since(began).Round(100*time.Millisecond))
	wantHeld(t, instance, throttledRate)
}

func TestFrozenLeaderCannotUndoItsSuccessor(t *testing.T) {
	s, old, instance := startThrottled(t)
	s.file += ".new"
	s.write("policies: [{name: checkout, rate: 40/s}]")
	s.startController("--config.overrule")
	old.Freeze()
	awaitEnforced(t, instance, 40)
	old.Thaw()
	wantHeld(t, instance, 40)
	testserver.Eventually(t, "the old leader to stand by", func() bool { return old.status().Role == "standby" })
}

func TestEtcdHungOrDownKeepsTheSettingShowsStalenessAndConverges(t *testing.T) {
	s, c, instance := startThrottled(t)
	s.etcd.Freeze()
	testserver.Eventually(t, "staleness to show", func() bool { return c.status().Stale })
	s.etcd.Stop()
	s.write("policies: [{name: checkout, rate: 40/s}]")
	wantHeld(t, instance, throttledRate)
	if rate := c.policy().Rate; rate != throttledRate {
		t.Errorf("the API gives %g/s, which is not in force", rate)
	}
	s.etcd.Restart()
	awaitEnforced(t, instance, 40)
	testserver.Eventually(t, "staleness to clear", func() bool { return !c.status().Stale })
}

func TestEtcdRestoredIsRepaired(t *testing.T) {
	s, _, instance := startThrottled(t)
	backup := s.etcd.Snapshot()
	s.write("policies: [{name: checkout, rate: 40/s}]")
	awaitEnforced(t, instance, 40)
	s.etcd.Restore(backup)
	s.awaitPublished(`"rate":40,`)
	awaitEnforced(t, instance, 40)
}

func TestEtcdWipedGetsBackTheLimitThatWasInForce(t *testing.T) {
	s, _, instance := startThrottled(t)
	s.etcd.Wipe()
	s.awaitPublished(`"rate":123,`)
	awaitEnforced(t, instance, throttledRate)
}

func TestBadValueInEtcdIsRefusedAndRepaired(t *testing.T) {
	s, _, instance := startThrottled(t)
	s.etcd.Ctl("put", settingKey, `{"version":1,"rate":-5`)
	wantHeld(t, instance, throttledRate)
	s.awaitPublished(`"rate":123,`)
	s.etcd.Ctl("del", settingKey)
	s.awaitPublished(`"rate":123,`)
}

func TestBadFileOnReloadIsRefusedWhole(t *testing.T) {
	s, c, instance := startThrottled(t)
	s.write("policies:\n  - {name: checkout, rate: 40/s}\n  - {name: search, rtae: 1/s}")
	testserver.Eventually(t, "the cause in the log", func() bool { return strings.Contains(c.Output(), "did you mean rate?") })
	wantHeld(t, instance, throttledRate)
	s.write("policies: [{name: checkout, rate: 40/s}]")
	awaitEnforced(t, instance, 40)
}
