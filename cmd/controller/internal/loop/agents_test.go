package loop

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/internal/handle"
	"github.com/flyball/flyball/internal/reason"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/store/etcdstore"
)

func (f *fixture) startAgent() *agent.Agent {
	a := get(agent.New(f.t.Context(), agent.Config{
		Etcd: []string{f.etcd.Addr}, StartTimeout: time.Minute, Registerer: prometheus.NewRegistry(), Logger: slog.New(slog.DiscardHandler),
	}))(f.t)
	f.t.Cleanup(func() { _ = a.Close() })
	return a
}

func (f *fixture) awaitCurrent(n int) {
	f.t.Helper()
	testserver.Eventually(f.t, "the agents to be current", func() bool {
		agents, _ := AwaitAgents(f.t.Context(), f.store, time.Second)
		return len(agents) == n && len(Behind(agents)) == 0
	})
}

func (f *fixture) apply(change etcdstore.Change) {
	f.t.Helper()
	get(f.store.Apply(f.t.Context(), change))(f.t)
}

func shadow(name string, lasts time.Duration) etcdstore.Change {
	return etcdstore.Change{Policy: name, Override: wire.Override{Shadow: true, Expires: time.Now().Add(lasts)}}
}

func TestAgentAnswersAnEditButNeverANewLimit(t *testing.T) {
	f := newFixture(t, "")
	term := get(f.store.Campaign(t.Context(), "test"))(t)
	defer term.Resign()
	setting := wire.Start(get(policy.Parse("", []byte(backlogPolicy)))(t)[0])
	l := f.startAgent().Limiter("orders")
	publish := func(rate float64) {
		setting.SetRate(rate)
		get(term.Publish(t.Context(), []wire.Setting{setting}))(t)
		testserver.Eventually(t, "the limit", func() bool { return handle.Params(l).Rule.Rate == rate })
	}
	writes := func() (report, receipt int64) {
		kvs := get(f.etcd.Client().Get(t.Context(), "/flyball/agents/", clientv3.WithPrefix()))(t).Kvs
		if len(kvs) < 2 {
			return 0, 0
		}
		return kvs[0].ModRevision, kvs[1].ModRevision
	}
	publish(100)
	f.awaitCurrent(1)
	testserver.Eventually(t, "the report", func() bool { report, _ := writes(); return report > 0 })
	report, receipt := writes()
	for rate := range 10 {
		publish(float64(101 + rate))
	}
	f.awaitCurrent(1)
	if fmt.Sprint(writes()) != fmt.Sprint(report, receipt) {
		t.Errorf("new limits moved the agent's keys from %d %d to %s", report, receipt, fmt.Sprint(writes()))
	}
	setting.Policy.Burst = 7
	publish(120)
	f.awaitCurrent(1)
	if laterReport, laterReceipt := writes(); laterReport != report || laterReceipt == receipt {
		t.Errorf("an edit moved the agent's keys from %d %d to %d %d", report, receipt, laterReport, laterReceipt)
	}
}

func TestKillSwitchWithNoControllerCoversLaterPoliciesAndExpires(t *testing.T) {
	f := newFixture(t, "policies: [{name: late, rate: 0/s}]")
	l := f.startAgent().Limiter("late")
	f.apply(shadow(wire.All, time.Hour))
	f.awaitCurrent(1)

	c := f.start(nil)
	testserver.Eventually(t, "the policy", func() bool { return l.Policy() != nil })
	c.Close()
	if !l.Allow() {
		t.Error("a policy added under the kill switch refused")
	}
	f.apply(shadow(wire.All, 2*time.Second))
	testserver.Eventually(t, "the expired shadow to leave etcd", func() bool {
		return len(get(f.store.List(t.Context(), wire.OverridesDir))(t).Entries) == 0
	})
	f.awaitCurrent(1)
	if l.Allow() {
		t.Error("still in shadow")
	}
}

func TestAgentThatDropsOutIsNotCountedAsHavingApplied(t *testing.T) {
	f := newFixture(t, "")
	stuck := f.store.Register("stuck", func(wire.Report, int64) {})
	stuck.Receipt(wire.Receipt{Revision: 1})
	f.startAgent()
	f.awaitCurrent(2)
	f.apply(shadow(wire.All, time.Hour))
	defer time.AfterFunc(3*time.Second, stuck.Close).Stop()
	agents := get(AwaitAgents(t.Context(), f.store, 6*time.Second))(t)
	if len(agents) != 2 || !slices.Equal(Behind(agents), []string{"stuck"}) {
		t.Errorf("got %+v", agents)
	}
}

func TestMostRefusedKeysReachTheAPIMasked(t *testing.T) {
	const secret = "key_0123456789abcdef0123456789ab"
	f := newFixture(t, "policies: [{name: users, rate: 1/h, key: caller, scope: instance}]")
	c := f.start(nil)
	for _, l := range []*agent.Limiter{f.startAgent().Limiter("users"), f.startAgent().Limiter("users")} {
		testserver.Eventually(t, "the policy", func() bool { return l.Policy() != nil })
		for range 100 {
			l.AllowKey(secret)
			l.Check(agent.Request{Key: secret})
			_, _ = l.Acquire(t.Context(), agent.Request{Key: "192.0.2.77"})
		}
	}
	want := []wire.RefusedKey{{Key: "key_***89ab", Rate: 39.8}, {Key: "192.0.2.*", Rate: 19.8}}
	testserver.Eventually(t, "both agents' keys", func() bool { return slices.Equal(c.Status().Policies[0].RefusedKeys, want) })
	if all := api(c) + f.etcd.Ctl("get", "--prefix", "/"); strings.Contains(all, secret) || strings.Contains(all, "192.0.2.77") {
		t.Error(all)
	}
}

func TestLawFreezesInShadowAndTheHistoryTellsTheStory(t *testing.T) {
	f := newFixture(t, backlogPolicy)
	f.apply(shadow(wire.All, time.Hour))
	f.report(wire.Load{Offered: 200, Admitted: 100, Throttled: 100})
	c := f.start(&f.dial)
	f.await("the law to wait", func(p PolicyStatus) bool { return p.Decision.Reason == reason.Overridden })
	f.dial.value.Store(new(50.0))
	awaitReading(t, c, 50)
	f.write(strings.Replace(backlogPolicy, "90/s", "95/s", 1))
	if p := f.await("the edit", func(p PolicyStatus) bool { return p.MinRate == 95 }); p.Rate != 100 || !p.Shadow {
		t.Errorf("in shadow: %+v", p)
	}
	// A tick writes the history after the settings.
	testserver.Eventually(t, "the edit in the history", func() bool { return len(c.History("orders", 0)) >= 3 })
	f.apply(etcdstore.Change{Policy: wire.All, Override: wire.Override{Shadow: true}, End: true})
	testserver.Eventually(t, "a cut in the history", func() bool { return len(c.History("orders", 0)) >= 5 })

	var story []string
	for _, e := range c.History("orders", 0)[:5] {
		story = append(story, e.Action)
	}
	if !slices.Equal(story, []string{"shadow", "added", "changed", "unshadow", "cut"}) {
		t.Errorf("got %+v", c.History("orders", 0))
	}
	c.Close()
	successor := f.start(&f.dial)
	testserver.Eventually(t, "a new term's tick", func() bool { return successor.decided.Load() != nil })
	successor.Close()
	events := get(ReadHistory(t.Context(), f.store, "orders", 0))(t)
	events = slices.DeleteFunc(events, func(e wire.Event) bool { return e.Kind != wire.PolicyEvent })
	if len(events) != 2 ||
		events[1].Text != "adapt.min_rate: 90/s -> 95/s" {
		t.Errorf("after a restart the changes are %+v", events)
	}
}

func TestHuntingLoopIsOneEpisode(t *testing.T) {
	var e highlights
	var recorded []reason.Reason
	now := time.Now()
	step := func(times int, reason reason.Reason, rate float64) {
		for range times {
			now = now.Add(adaptive.Tick)
			if e.notable(adaptive.Decision{Reason: reason, Previous: 100, Setting: wire.Setting{Rate: rate}}, now) {
				recorded = append(recorded, reason)
			}
		}
	}
	step(3, reason.NoData, 100)
	step(100, reason.Steady, 100)
	for range 100 {
		step(1, reason.Cut, 90)
		step(5, reason.Settling, 90)
		step(5, reason.Steady, 90)
		step(1, reason.Raise, 100)
	}
	step(1, reason.Cut, 40)
	step(100, reason.Steady, 40)
	step(100, reason.NoData, 40)
	if want := []reason.Reason{reason.Cut, reason.Raise, reason.Cut, reason.Steady, reason.NoData}; !slices.Equal(recorded, want) {
		t.Errorf("recorded %v, want %v", recorded, want)
	}
}

// switchedRedis is a Redis that no policy uses.
type switchedRedis struct {
	agent.Redis
	down atomic.Bool
}

func (r *switchedRedis) Up() bool                       { return !r.down.Load() }
func (*switchedRedis) Describe(chan<- *prometheus.Desc) {}
func (*switchedRedis) Collect(chan<- prometheus.Metric) {}

func TestStatusFollowsAnAgentsRedis(t *testing.T) {
	f, redis := newFixture(t, ""), new(switchedRedis)
	a := get(agent.New(t.Context(), agent.Config{
		Etcd: []string{f.etcd.Addr}, Redis: redis, Registerer: prometheus.NewRegistry(), Logger: slog.New(slog.DiscardHandler),
	}))(t)
	t.Cleanup(func() { _ = a.Close() })
	for _, down := range []bool{true, false} {
		redis.down.Store(down)
		testserver.Eventually(t, "the state of Redis", func() bool {
			status, _ := ReadStatus(t.Context(), f.store)
			return len(status.Agents) == 1 && status.Agents[0].RedisDown == down
		})
	}
}
