package etcdstore_test

import (
	"sync/atomic"
	"testing"

	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/store/etcdstore"
)

// member is a registered agent that knows the revision of its last report.
type member struct {
	*etcdstore.Registration
	revision, writes atomic.Int64
}

func join(t *testing.T, store *etcdstore.Store, id string) *member {
	m := &member{}
	m.Registration = store.Register(id, func(_ wire.Report, revision int64) {
		m.revision.Store(revision)
		m.writes.Add(1)
	})
	t.Cleanup(m.Close)
	return m
}

func followFleet(t *testing.T, store *etcdstore.Store) *etcdstore.Fleet {
	fleet := store.FollowFleet()
	t.Cleanup(fleet.Close)
	return fleet
}

// agree waits until the fleet is m alone, and both know this load by the same revision.
func agree(t *testing.T, fleet *etcdstore.Fleet, m *member, offered float64) {
	t.Helper()
	testserver.Eventually(t, "the agent and the fleet to agree", func() bool {
		agents, current := fleet.Agents()
		return current && len(agents) == 1 && agents[0].Revision == m.revision.Load() && agents[0].Report.Loads["api"].Offered == offered
	})
}

func TestRegistrationComesBack(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t)
	proxy := testserver.StartProxy(t, etcd.Addr)
	fleet, m := followFleet(t, open(t, etcd.Addr)), join(t, open(t, proxy.Addr), "one")
	m.Receipt(wire.Receipt{Revision: 1})
	m.Guards(guards("overloaded"))
	m.Report(report(1))
	agree(t, fleet, m, 1)
	backup := etcd.Snapshot() // holds the live lease, with the old report
	m.Report(report(2))
	agree(t, fleet, m, 2)

	for _, fault := range []func(){
		func() { etcd.Restore(backup) },
		func() { revokeAllLeases(t, etcd.Client()) },
		etcd.Wipe,
		func() { etcd.Ctl("del", "/flyball/agents/one") },
		func() { etcd.Ctl("del", "/flyball/agents/one/receipt") },
		func() { etcd.Ctl("del", "/flyball/agents/one/guards") },
		func() { etcd.Ctl("put", "/flyball/agents/one", `{"version":1,"loads":{"api":{"offered":9}}}`) },
		func() {
			proxy.Swallow()
			testserver.Eventually(t, "the agent to lapse", func() bool {
				agents, _ := fleet.Agents()
				return len(agents) == 0
			})
			proxy.Heal()
		},
	} {
		before := m.writes.Load()
		fault()
		testserver.Eventually(t, "the report to be written again", func() bool { return m.writes.Load() > before })
		agree(t, fleet, m, 2)
		testserver.Eventually(t, "the receipt and the guards", func() bool {
			agents, _ := fleet.Agents()
			return len(agents) == 1 && agents[0].Receipt.Revision == 1 && agents[0].Guards.ByPolicy["api"].State == "overloaded"
		})
	}
}

func guards(state string) wire.Guards {
	return wire.Guards{ByPolicy: map[string]wire.Guard{"api": {State: state, Reason: "headroom", Cap: 10}}}
}

func TestGuardsAreWrittenOnlyOnChangeAndLeaveTheReportAlone(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t)
	store := open(t, etcd.Addr)
	fleet, m := followFleet(t, store), join(t, store, "one")
	m.Report(report(1))
	agree(t, fleet, m, 1)
	for _, state := range []string{"calm", "calm", "overloaded", "overloaded", "calm"} {
		m.Guards(guards(state))
		testserver.Eventually(t, state, func() bool {
			agents, _ := fleet.Agents()
			return len(agents) == 1 && agents[0].Guards.ByPolicy["api"].State == state
		})
	}
	agree(t, fleet, m, 1)
	if written := get(t, etcd.Client(), "agents/one/guards").Kvs[0].Version; written != 3 || m.writes.Load() != 1 {
		t.Errorf("the guards were written %d times, and the report %d", written, m.writes.Load())
	}
}

func TestAnAgentsOwnWritesAndItsNeighboursAreNoLoss(t *testing.T) {
	t.Parallel()
	store := open(t, testserver.StartEtcd(t).Addr)
	m, neighbour := join(t, store, "one"), join(t, store, "one-more")
	for i := range int64(20) {
		neighbour.Report(report(float64(i)))
		m.Report(report(float64(i)))
		testserver.Eventually(t, "the report", func() bool { return m.writes.Load() > i })
	}
	if writes := m.writes.Load(); writes != 20 {
		t.Errorf("20 reports were stored or lost %d times", writes)
	}
}

func TestFleetDropsThoseWhoLeaveAndRefusesBadReports(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t)
	store := open(t, etcd.Addr)
	fleet, stays, leaves := followFleet(t, store), join(t, store, "stays"), join(t, store, "leaves")
	stays.Report(report(1))
	leaves.Report(report(2))
	testserver.Eventually(t, "both agents", func() bool {
		agents, _ := fleet.Agents()
		return len(agents) == 2 && agents[0].ID == "leaves"
	})
	etcd.Ctl("put", "/flyball/agents/stays", `{"version":1,"loads":{"api":{"offered":-5}}}`)
	etcd.Ctl("put", "/flyball/agents/stranger", "junk")
	leaves.Close()
	agree(t, fleet, stays, 1)

	etcd.Freeze()
	testserver.Eventually(t, "the fleet to be stale", func() bool {
		_, current := fleet.Agents()
		return !current
	})
}
