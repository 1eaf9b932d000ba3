package loop

import (
	"log/slog"
	"math"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
)

func (f *fixture) joinFleet() *agent.Agent {
	a := get(agent.New(f.t.Context(), agent.Config{
		Etcd: []string{f.etcd.Addr}, StartTimeout: time.Minute,
		Registerer: prometheus.NewRegistry(), Logger: slog.New(slog.DiscardHandler),
	}))(f.t)
	f.t.Cleanup(func() { _ = a.Close() })
	return a
}

// flood offers each agent 200 requests a second, and counts those admitted.
func flood(agents []*agent.Agent, span time.Duration) (admitted int) {
	for end := time.Now().Add(span); time.Now().Before(end); time.Sleep(5 * time.Millisecond) {
		for _, a := range agents {
			if a.Limiter("orders").Allow() {
				admitted++
			}
		}
	}
	return admitted
}

func TestAQuotaIsSpentOnceThroughAColdStartANewLeaderAndNewAgents(t *testing.T) {
	f := newFixture(t, "policies: [{name: orders, rate: 100/d, burst: 100}]")
	first := f.start(&f.dial)
	agents := make([]*agent.Agent, 10)
	for i := range agents {
		agents[i] = f.joinFleet()
	}
	testserver.Eventually(t, "a census of the idle agents", func() bool {
		return f.settings()["orders"].Census.Idle == len(agents)
	})
	admitted := flood(agents, 4*time.Second)
	if admitted < 90 || admitted > 110 {
		t.Errorf("ten idle agents admitted %d", admitted)
	}

	first.Close()
	second := f.start(&f.dial)
	testserver.Eventually(t, "a new leader", func() bool { return second.Status().Role == roleLeader })
	for i, old := range agents {
		_ = old.Close()
		agents[i] = f.joinFleet()
	}
	admitted += flood(agents, 4*time.Second)
	t.Logf("admitted %d", admitted)
	if admitted > 110 {
		t.Errorf("admitted %d in all", admitted)
	}
}

func TestRestoringEtcdGivesNoQuotaBack(t *testing.T) {
	f := newFixture(t, "policies: [{name: orders, rate: 100/d, burst: 100}]")
	f.start(&f.dial)
	agents := []*agent.Agent{f.joinFleet(), f.joinFleet()}
	awaitCensus := func(what string, done func(wire.Census) bool) {
		testserver.Eventually(t, what, func() bool {
			settings := f.settings()
			return done(settings["orders"].Census)
		})
	}
	spent := func(c wire.Census) bool { return c.Spent.Used >= 90 }
	awaitCensus("a census of the idle agents", func(c wire.Census) bool { return c.Idle == len(agents) })
	backup := f.etcd.Snapshot()
	admitted := flood(agents, 4*time.Second)
	awaitCensus("the quota to be spent", spent)

	f.etcd.Restore(backup)
	admitted += flood(agents, 8*time.Second)
	awaitCensus("etcd to show it as spent again", spent)
	admitted += flood(append(agents, f.joinFleet()), 3*time.Second)
	if admitted > 110 {
		t.Errorf("admitted %d in all", admitted)
	}
}

func TestStatusShowsABlockedKeyAsRefusedUntilItStops(t *testing.T) {
	f := newFixture(t, "policies: [{name: orders, rate: 5/m, key: ip, scope: instance, exceptions: [{key: 10.0.0.1, block: true}]}]")
	c, l := f.start(&f.dial), f.joinFleet()
	testserver.Eventually(t, "the policy", func() bool { return l.Limiter("orders").Policy() != nil })
	const perSecond, seconds = 20, 6
	began := time.Now()
	for i := range perSecond * seconds {
		time.Sleep(time.Until(began.Add(time.Duration(i) * time.Second / perSecond)))
		l.Limiter("orders").AllowKey("10.0.0.1")
	}
	if load := c.Status().Policies[0].Load; math.Abs(load.Offered-perSecond) > perSecond/10 || load.Admitted != 0 {
		t.Errorf("shown %+v, want %d/s refused", load, perSecond)
	}
	f.await("the load to end", func(p PolicyStatus) bool { return p.Load.Offered == 0 })
}
