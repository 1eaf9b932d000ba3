package agent

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/handle"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/store/etcdstore"
)

// cluster is a real etcd, and the test standing in for its controller.
type cluster struct {
	*testserver.Etcd
	t     *testing.T
	store *etcdstore.Store
	term  *etcdstore.Term
}

func startCluster(t *testing.T, policies ...string) *cluster {
	t.Helper()
	t.Parallel()
	c := &cluster{Etcd: testserver.StartEtcd(t), t: t}
	var err error
	c.store, err = etcdstore.New(etcdstore.Config{Endpoints: []string{c.Addr}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.store.Close)
	c.publish(policies...)
	return c
}

func (c *cluster) publish(policies ...string) {
	c.t.Helper()
	var all []wire.Setting
	for _, p := range parse(c.t, policies...) {
		all = append(all, wire.Start(p))
	}
	c.publishSettings(all...)
}

func (c *cluster) publishSettings(all ...wire.Setting) {
	c.t.Helper()
	testserver.Eventually(c.t, "publishing", func() bool {
		var err error
		if c.term == nil {
			c.term, err = c.store.Campaign(c.t.Context(), "test")
			if err != nil {
				return false
			}
		}
		_, err = c.term.Publish(c.t.Context(), all)
		if err != nil {
			c.term.Resign()
			c.term = nil
		}
		return err == nil
	})
}

func (c *cluster) config() Config { return Config{Etcd: []string{c.Addr}, StartTimeout: time.Minute} }

func awaitRate(t *testing.T, l *Limiter, want float64) {
	t.Helper()
	testserver.Eventually(t, "the new rate", func() bool { return handle.Params(l).Rule.Rate == want })
}

func wantRate(t *testing.T, l *Limiter, want float64) {
	t.Helper()
	if got := handle.Params(l).Rule; got.Unlimited || got.Rate != want {
		t.Errorf("enforcing %+v, want a rate of %v", got, want)
	}
}

func writeFile(t *testing.T, path string, data []byte) string {
	t.Helper()
	if err := replaceFile(path, data); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFirstRequestIsLimitedAndChangesArrive(t *testing.T) {
	c := startCluster(t, "name: p, rate: 1/h, burst: 3")
	a := start(t, c.config())
	wantAdmitted(t, 3, 10, a.Limiter("p").Allow)
	a.wantMetrics("flyball_agent_controller_present 1")
	before := a.Status().Revision
	c.publish("name: p, rate: 50/s")
	awaitRate(t, a.Limiter("p"), 50)
	if after := a.Status().Revision; before == 0 || after <= before {
		t.Errorf("revision went from %d to %d", before, after)
	}
}

func TestEtcdHungKeepsTheSettingAndShowsStaleness(t *testing.T) {
	c := startCluster(t, "name: p, rate: 1/h, burst: 3")
	proxy, cfg := testserver.StartProxy(t, c.Addr), c.config()
	cfg.Etcd = []string{proxy.Addr}
	a := start(t, cfg)
	proxy.Swallow()
	c.publish("name: p, rate: 50/s")
	testserver.Eventually(t, "staleness", func() bool { return a.Status().Staleness > etcdstore.StaleAfter })
	wantAdmitted(t, 3, 10, a.Limiter("p").Allow)
	proxy.Heal()
	awaitRate(t, a.Limiter("p"), 50)
}

func TestEtcdCompactedWhileAwayConverges(t *testing.T) {
	c := startCluster(t, "name: p, rate: 1/s", "name: gone, rate: 1/s")
	proxy, cfg := testserver.StartProxy(t, c.Addr), c.config()
	cfg.Etcd = []string{proxy.Addr}
	a := start(t, cfg)
	proxy.Cut()
	c.publish("name: p, rate: 2/s")
	put, err := c.Client().Put(t.Context(), "/other", "")
	if err == nil {
		_, err = c.Client().Compact(t.Context(), put.Header.Revision)
	}
	if err != nil {
		t.Fatal(err)
	}
	wantRate(t, a.Limiter("gone"), 1)
	proxy.Heal()
	awaitRate(t, a.Limiter("p"), 2)
	wantAdmitted(t, 10, 10, a.Limiter("gone").Allow)
}

func TestEtcdRestoredConverges(t *testing.T) {
	c := startCluster(t, "name: p, rate: 1/s")
	backup := c.Snapshot()
	l := start(t, c.config()).Limiter("p")
	c.publish("name: p, rate: 2/s")
	awaitRate(t, l, 2)
	c.Restore(backup)
	awaitRate(t, l, 1)
	c.publish("name: p, rate: 3/s")
	awaitRate(t, l, 3)
}

func TestStartWhileEtcdIsDown(t *testing.T) {
	c := startCluster(t, "name: p, rate: 7/s")
	dir := t.TempDir()
	saved, file := filepath.Join(dir, "state.json"), writeFile(t, filepath.Join(dir, "flyball.yaml"), fileOf("name: p, rate: 5/s"))
	cfg := c.config()
	cfg.StateFile = saved
	_ = start(t, cfg).Close()
	if info, err := os.Stat(saved); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("state file: %v, %v", info, err)
	}
	c.Stop()
	down := func(file, state string) *fixture {
		return start(t, Config{Etcd: cfg.Etcd, StartTimeout: time.Millisecond, File: file, StateFile: state})
	}
	onSaved, onFile, onNothing := down(file, saved), down(file, ""), down("", "")
	onCorrupt := down(file, writeFile(t, filepath.Join(dir, "newer.json"), []byte(`{"version":2}`)))
	wantRate(t, onSaved.Limiter("p"), 7)
	wantRate(t, onFile.Limiter("p"), 5)
	wantRate(t, onCorrupt.Limiter("p"), 5)
	onCorrupt.wantLog("version 2 is newer than this release")
	wantAdmitted(t, 100, 100, onNothing.Limiter("p").Allow)
	onNothing.wantLog("admitting every request until it does")

	c.Restart()
	c.publish("name: p, rate: 9/s")
	for _, a := range []*fixture{onSaved, onFile, onNothing, onCorrupt} {
		awaitRate(t, a.Limiter("p"), 9)
	}
}

func TestBadValueInEtcdKeepsTheLastGoodOne(t *testing.T) {
	c := startCluster(t, "name: p, rate: 7/s")
	a := start(t, c.config())
	c.Ctl("put", "/flyball/control/settings/p", `{"version":1,"policy":{"name":"p","rate":"7/s"},"rate":-1}`)
	testserver.Eventually(t, "the refusal", func() bool { return a.Status().BadValues == 1 })
	wantRate(t, a.Limiter("p"), 7)
	a.wantMetrics("flyball_agent_bad_values_total 1")
	a.wantLog("outside the policy's bounds")
}

func TestBadFileOnReloadKeepsTheLastGoodOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file := writeFile(t, filepath.Join(t.TempDir(), "flyball.yaml"), fileOf("name: p, rate: 5/s"))
		a := start(t, Config{File: file})
		writeFile(t, file, fileOf("name: p, rate: 6/s", "name: q, rte: 1/s"))
		awaitBadValue := func() bool { return a.Status().BadValues == 1 }
		testserver.Eventually(t, "the refusal", awaitBadValue)
		wantRate(t, a.Limiter("p"), 5)
		a.wantLog("rte")
		writeFile(t, file, fileOf("name: p, rate: 8/s"))
		awaitRate(t, a.Limiter("p"), 8)
	})
}

func TestOverrideAppliesAndExpiresWithControllerAndEtcdDown(t *testing.T) {
	c := startCluster(t, "name: p, rate: 7/s")
	a := start(t, c.config())
	l := a.Limiter("p")
	c.term.Resign()
	testserver.Eventually(t, "no controller", func() bool { return !a.Status().Controller })
	pin := wire.Override{Pin: policy.Rate{Count: 2, Period: time.Second}, Expires: time.Now().Add(6 * time.Second)}
	if _, err := c.store.Apply(t.Context(), etcdstore.Change{Policy: "p", Override: pin}); err != nil {
		t.Fatal(err)
	}
	awaitRate(t, l, 2)
	c.Stop()
	awaitRate(t, l, 7)
	if time.Now().Before(pin.Expires) {
		t.Error("the override ended early")
	}
}

func TestNoControllerHoldsThenEasesToThePolicysRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const text = "name: p, rate: 100/s, adapt: {cpu: 80%}"
		a := startWith(t, text)
		l, cut := a.Limiter("p"), wire.Start(parse(t, text)[0])
		cut.SetRate(10)
		pin := &wire.Override{Pin: policy.Rate{Count: 3, Period: time.Second}, Expires: time.Now().Add(25 * time.Second)}
		a.update(func(s *sources) {
			s.follow(&wire.Snapshot{Settings: settings{"p": &cut}, Overrides: map[string]*wire.Override{"p": pin}}, time.Now())
		})
		after := func(d time.Duration) { time.Sleep(d); synctest.Wait() }
		after(25*time.Second - 1)
		wantRate(t, l, 3)
		after(1)
		wantRate(t, l, 10)
		after(adaptive.Grace - 25*time.Second)
		wantRate(t, l, 10)
		after(time.Minute)
		if handle.Params(l).Rule.Rate < 40 || handle.Params(l).Rule.Rate > 70 {
			t.Errorf("rate %v half way through easing", handle.Params(l).Rule.Rate)
		}
		after(2 * time.Minute)
		wantRate(t, l, 100)
	})
}

func TestAgentsReportUsedPoliciesAndSplitTheRate(t *testing.T) {
	const used = "name: used, rate: 100/s"
	c := startCluster(t, used, "name: unused, rate: 1/s")
	fleet := c.store.FollowFleet()
	defer fleet.Close()
	tally := func() (sum struct {
		wire.Census
		total wire.Load
	}) {
		agents, _ := fleet.Agents()
		for _, agent := range agents {
			if len(agent.Report.Loads) == 0 {
				continue // its receipt came before its first report
			}
			if len(agent.Report.Loads) != 1 || strings.Contains(agent.ID, "/") {
				t.Fatalf("report %+v", agent)
			}
			sum.total = sum.total.Plus(agent.Report.Loads["used"])
			sum.Census = wire.Census{Agents: sum.Agents + 1, Demand: sum.total.Offered, Revision: max(sum.Revision, agent.Revision)}
		}
		return sum
	}
	first, second := start(t, c.config()), start(t, c.config())
	busy, idle := first.Limiter("used"), second.Limiter("used")
	testserver.Eventually(t, "both to join", func() bool { return tally().Agents == 2 })
	testserver.Eventually(t, "the demand", func() bool {
		for range 1000 {
			busy.Allow()
		}
		return tally().total.Throttled > 100
	})
	setting := wire.Start(parse(t, used)[0])
	setting.Census = tally().Census
	c.publishSettings(setting)
	testserver.Eventually(t, "the split", func() bool {
		most, least := handle.Params(busy).Rule.Rate, handle.Params(idle).Rule.Rate
		return most > 90 && least > 0 && most+least <= 100.001
	})
	_ = second.Close()
	testserver.Eventually(t, "one to leave", func() bool { return tally().Agents == 1 })
}

func TestLoadAfterALongSleepIsMeasuredAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := startWith(t, "name: p, rate: 1000/s")
		l := a.Limiter("p")
		offered := func() float64 {
			a.mu.Lock()
			defer a.mu.Unlock()
			return l.control.Report().Offered
		}
		for range 2 {
			time.Sleep(time.Hour + time.Millisecond)
			if offered() != 0 {
				t.Errorf("idle, but offered %v/s", offered())
			}
			for range 1000 {
				l.Allow()
				time.Sleep(2 * time.Millisecond)
			}
			if got := offered(); got < 450 || got > 550 {
				t.Errorf("offered %v/s, want 500", got)
			}
		}
	})
}

func TestBadValueInEtcdAtTheStartLeavesTheSavedSetting(t *testing.T) {
	c := startCluster(t, "name: p, rate: 7/s")
	cfg := c.config()
	cfg.StateFile = filepath.Join(t.TempDir(), "state.json")
	start(t, cfg).Close()
	c.Ctl("put", "/flyball/control/settings/p", "garbage")
	l := start(t, cfg).Limiter("p")
	wantRate(t, l, 7)
	c.Ctl("del", "/flyball/control/settings/p")
	testserver.Eventually(t, "the policy to go", func() bool { return l.Policy() == nil })
}

func TestAnAgentThatEtcdForgotKeepsItsShareAndReportsAgain(t *testing.T) {
	c := startCluster(t, "name: p, rate: 100/s")
	proxy, cfg := testserver.StartProxy(t, c.Addr), c.config()
	cfg.Etcd = []string{proxy.Addr}
	l := start(t, cfg).Limiter("p")
	awaitReport := func() (revision int64) {
		testserver.Eventually(t, "a report", func() bool {
			if agents, _, _ := c.store.ReadFleet(t.Context()); len(agents) == 1 {
				revision = agents[0].Revision
			}
			return revision > 0
		})
		return revision
	}
	publish := func(rate string, census wire.Census) {
		setting := wire.Start(parse(t, "name: p, rate: "+rate)[0])
		setting.Census = census
		c.publishSettings(setting)
	}
	first := awaitReport()
	publish("100/s", wire.Census{Agents: 10, Revision: first})
	awaitRate(t, l, 10)

	// This census is of the one agent that was not cut off.
	proxy.Cut()
	testserver.Eventually(t, "the lease to lapse", func() bool {
		agents, _, err := c.store.ReadFleet(t.Context())
		return err == nil && len(agents) == 0
	})
	publish("200/s", wire.Census{Agents: 1, Revision: first + 1})
	proxy.Heal()
	awaitRate(t, l, 20)

	awaitReport()
	c.Ctl("del", "--prefix", "/flyball/")
	awaitReport()

	c.Ctl("del", "--prefix", "/flyball/agents/")
	publish("300/s", wire.Census{Agents: 5, Revision: awaitReport()})
	awaitRate(t, l, 60)
}
