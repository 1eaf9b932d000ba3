package etcdstore_test

import (
	"errors"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/store/etcdstore"
)

func TestSuccessorTakesOverFromACrashAndFindsTheSettings(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t)
	first, second := open(t, etcd.Addr), open(t, etcd.Addr)
	term := receive(t, campaign(t, first, "first"))
	publish(t, term, 1, setting("api", 7))
	standby := campaign(t, second, "second")
	if id, err := second.Leader(t.Context()); id != "first" {
		t.Fatalf("Leader = %q, %v", id, err)
	}

	first.Close()
	crashed := time.Now()
	successor := receive(t, standby)
	t.Logf("took over after %v", time.Since(crashed))
	settings, err := second.Settings(t.Context())
	if err != nil || settings["api"].Rate != 7 {
		t.Errorf("Settings = %v, %v", settings, err)
	}

	successor.Resign()
	receive(t, successor.Done())
	testserver.Eventually(t, "a vacancy", func() bool {
		id, err := second.Leader(t.Context())
		return id == "" && err == nil
	})
}

func TestStandbyWhoseLeaseLapsedDoesNotWin(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t)
	toB := testserver.StartProxy(t, etcd.Addr)
	a := receive(t, campaign(t, open(t, etcd.Addr), "a"))
	b := campaign(t, open(t, toB.Addr), "b")
	testserver.Eventually(t, "b to connect", func() bool { return toB.Connections() > 0 })

	toB.Cut()
	revokeAllLeases(t, etcd.Client())
	c := receive(t, campaign(t, open(t, etcd.Addr), "c"))
	before := toB.Connections()
	toB.Heal()
	testserver.Eventually(t, "b to come back", func() bool { return toB.Connections() > before })
	select {
	case <-b:
		t.Fatal("b won while c leads")
	case <-time.After(time.Second):
	}
	if _, err := a.Publish(t.Context(), manySettings(1)); !errors.Is(err, etcdstore.ErrNotLeader) {
		t.Errorf("the old leader's Publish: %v", err)
	}
	publish(t, c, 1, setting("api", 1))

	c.Resign()
	publish(t, receive(t, b), 1, setting("api", 2))
}

// The lease stays alive here, so only the fence in etcd can stop the write.
func TestDeposedLeaderCannotWrite(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t)
	store := open(t, etcd.Addr)
	old := lead(t, store)
	etcd.Ctl("del", etcdstore.DefaultPrefix+wire.LeaderKey)
	publish(t, lead(t, open(t, etcd.Addr)), 1, setting("api", 1))

	if _, err := old.Publish(t.Context(), []wire.Setting{setting("api", 999)}); !errors.Is(err, etcdstore.ErrNotLeader) {
		t.Errorf("Publish: %v", err)
	}
	receive(t, old.Done())
	if settings, err := store.Settings(t.Context()); settings["api"].Rate != 1 {
		t.Errorf("Settings = %v, %v", settings, err)
	}
}

func TestLeaderCutOffStepsDownAndCanLeadAgain(t *testing.T) {
	t.Parallel()
	proxy := testserver.StartProxy(t, testserver.StartEtcd(t).Addr)
	store := open(t, proxy.Addr)
	term := lead(t, store)
	proxy.Swallow()
	receive(t, term.Done())
	proxy.Heal()
	publish(t, lead(t, store), 1, setting("api", 1))
}

func TestAStrayWriteToTheLeaderKeyDoesNotHoldTheLead(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t)
	deposed := lead(t, open(t, etcd.Addr))
	etcd.Ctl("put", etcdstore.DefaultPrefix+wire.LeaderKey, "stray")
	publish(t, lead(t, open(t, etcd.Addr)), 1, setting("api", 7))
	if _, err := deposed.Publish(t.Context(), nil); !errors.Is(err, etcdstore.ErrNotLeader) {
		t.Errorf("the old leader's Publish gave %v", err)
	}
}
