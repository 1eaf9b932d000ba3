package etcdstore_test

import (
	"slices"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/store/etcdstore"
)

func wantLeading(t *testing.T, term *etcdstore.Term, lasts time.Duration) {
	t.Helper()
	select {
	case <-term.Done():
		t.Fatal("the term ended")
	case <-time.After(lasts):
	}
}

func TestLeasesOutlastTheirToken(t *testing.T) {
	t.Parallel()
	jwt := "jwt,sign-method=ES256,ttl=3s,priv-key=" + testserver.NewCerts(t).KeyFile
	etcd := testserver.StartLinkedEtcd(t, "--bcrypt-cost", "4", "--auth-token", jwt)
	secure(t, etcd)
	as := func(user string) *etcdstore.Store {
		return openWith(t, etcdstore.Config{Endpoints: []string{etcd.Addr}, User: user, Password: "secret"})
	}
	term, m := lead(t, as("flyball-controller")), join(t, as("flyball-agent"), "one")
	m.Report(report(1))
	wantLeading(t, term, 7*time.Second)
	publish(t, term, 1, setting("api", 1))
	if writes := m.writes.Load(); writes != 1 {
		t.Errorf("the report was stored or lost %d times", writes)
	}
}

func TestALeaseThatEtcdRaisedIsKeptForAsLongAsItLasts(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t, "--heartbeat-interval", "1000", "--election-timeout", "10000")
	term := lead(t, open(t, etcd.Addr))
	etcd.Freeze()
	wantLeading(t, term, 5*time.Second)
}

func TestAnAgentIsLostWhenCutOffButNotWhenClosed(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t)
	proxy := testserver.StartProxy(t, etcd.Addr)
	store := open(t, etcd.Addr)
	fleet, cut, closed := followFleet(t, store), join(t, open(t, proxy.Addr), "cut"), join(t, store, "closed")
	cut.Report(report(1))
	closed.Report(report(1))
	client := etcd.Client()
	testserver.Eventually(t, "both agents' keys", func() bool { return get(t, client, wire.AgentsDir).Count == 4 })
	await := func(live int, lost ...string) {
		t.Helper()
		testserver.Eventually(t, "the fleet", func() bool {
			agents, listed, err := store.ReadFleet(t.Context())
			return err == nil && len(agents) == live && slices.Equal(listed, lost) && slices.Equal(fleet.Lost(), lost)
		})
	}
	closed.Close()
	proxy.Cut()
	await(0, "cut")
	proxy.Heal()
	await(1)
}

func TestAnAgentHearsOfALapseBeforeTheFleetDropsIt(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t)
	proxy := testserver.StartProxy(t, etcd.Addr)
	fleet, m := followFleet(t, open(t, etcd.Addr)), join(t, open(t, proxy.Addr), "cut")
	m.Report(report(1))
	client := etcd.Client()
	testserver.Eventually(t, "the agent's keys", func() bool { return get(t, client, wire.AgentsDir).Count == 2 })
	proxy.Cut()
	get(t, client, "none") // a round trip, in which the client sees its connection close
	m.Report(report(2))    // this write waits for a connection
	testserver.Eventually(t, "the agent to be lost", func() bool { return len(fleet.Lost()) == 1 })
	if m.revision.Load() != 0 {
		t.Error("the agent still takes its last report to be in etcd")
	}
}

func TestAnAgentStaysUnaccountedForWhenEtcdLosesItsMark(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*testserver.Etcd){
		"deleted": func(etcd *testserver.Etcd) { etcd.Ctl("del", "--prefix", etcdstore.DefaultPrefix) },
		"wiped":   (*testserver.Etcd).Wipe,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			etcd := testserver.StartEtcd(t)
			proxy := testserver.StartProxy(t, etcd.Addr)
			store := open(t, etcd.Addr)
			fleet, closed, cutOff := followFleet(t, store), join(t, store, "closed"), join(t, open(t, proxy.Addr), "cut-off")
			awaitLive := func(n int) {
				t.Helper()
				testserver.Eventually(t, "the live agents", func() bool {
					agents, _ := fleet.Agents()
					return len(agents) == n
				})
			}
			closed.Report(report(1))
			cutOff.Report(report(1))
			awaitLive(2)
			client := etcd.Client()
			testserver.Eventually(t, "both marks", func() bool {
				return get(t, client, "agents/closed/seen").Count+get(t, client, "agents/cut-off/seen").Count == 2
			})
			closed.Close()
			awaitLive(1)

			proxy.Swallow()
			lose(etcd)
			awaitLive(0)
			if got := fleet.Unaccounted(); !slices.Equal(got, []string{"cut-off"}) {
				t.Errorf("unaccounted for: %v", got)
			}
			proxy.Heal()
			awaitLive(1)
			if got := fleet.Unaccounted(); len(got) > 0 {
				t.Errorf("unaccounted for, once it is back: %v", got)
			}
		})
	}
}
