//go:build !race

// A quota's bound needs each report to be counted within 2 s, which a machine that is
// running other tests under the race detector cannot promise.

package loop

import (
	"testing"
	"time"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
)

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

func TestLiveAQuotaIsSpentOnceThroughAColdStartANewLeaderAndNewAgents(t *testing.T) {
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

func TestLiveRestoringEtcdGivesNoQuotaBack(t *testing.T) {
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
