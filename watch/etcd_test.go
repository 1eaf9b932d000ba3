package watch_test

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/store/etcdstore"
	"github.com/flyball/flyball/watch"
)

const settingsDir = etcdstore.DefaultPrefix + wire.SettingsDir

func at(addr string) etcdstore.Config {
	return etcdstore.Config{Endpoints: []string{addr}, Logger: slog.New(slog.DiscardHandler)}
}

func open(t *testing.T, config etcdstore.Config) *etcdstore.Store {
	store, err := etcdstore.New(config)
	testkit.Must(t, err)
	t.Cleanup(store.Close)
	return store
}

func follow(t *testing.T, config etcdstore.Config) *recorder {
	r := &recorder{t: t}
	config.Logger = r.logger()
	r.Watcher = watch.Etcd(open(t, config), r.logger(), r.deliver)
	t.Cleanup(r.Close)
	return r
}

// publish acts as a controller that leads just long enough to publish each of these in turn.
func publish(t *testing.T, config etcdstore.Config, each ...rates) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	term, err := open(t, config).Campaign(ctx, "test")
	testkit.Must(t, err)
	defer term.Resign()
	for _, all := range each {
		var settings []wire.Setting
		for name, rate := range all {
			p := policy.Policy{Name: name, Rate: policy.Rate{Count: rate, Period: time.Second}}
			settings = append(settings, wire.Start(p))
		}
		_, err = term.Publish(ctx, settings)
		testkit.Must(t, err)
	}
}

func TestSnapshotsAreWholeAndShareWhatIsUnchanged(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t)
	r := follow(t, at(etcd.Addr))
	r.await("an empty etcd", func(s *wire.Snapshot) bool { return !s.Complete && !s.Controller })
	publish(t, at(etcd.Addr), rates{"a": 1, "b": 1, "same": 1})
	first := r.awaitRates(rates{"a": 1, "b": 1, "same": 1})
	publish(t, at(etcd.Addr), rates{"a": 2, "b": 2, "same": 1})
	r.awaitRates(rates{"a": 2, "b": 2, "same": 1})
	etcd.Restart()
	publish(t, at(etcd.Addr), rates{"same": 1})
	last := r.awaitRates(rates{"same": 1})

	if last.Settings["same"] != first.Settings["same"] || first.Settings["a"].Rate != 1 || !last.Complete {
		t.Errorf("first %+v, last %+v", first, last)
	}
	for _, s := range r.all() {
		if got := ratesOf(s); got["a"] != got["b"] {
			t.Errorf("half of a change was delivered: %v", got)
		}
	}
}

func TestControllerAndOverrides(t *testing.T) {
	t.Parallel()
	config := at(testserver.StartEtcd(t).Addr)
	r, store := follow(t, config), open(t, config)
	term, err := store.Campaign(t.Context(), "test")
	testkit.Must(t, err)
	r.await("a controller", func(s *wire.Snapshot) bool { return s.Controller })
	term.Resign()
	_, err = store.Apply(t.Context(), etcdstore.Change{Policy: "a", Override: wire.Override{Shadow: true, Expires: time.Now().Add(time.Hour)}})
	testkit.Must(t, err)
	r.await("an override", func(s *wire.Snapshot) bool { return !s.Controller && s.Overrides.Effect("a", time.Now()).Shadow })
	_, err = store.Apply(t.Context(), etcdstore.Change{Policy: "a", Override: wire.Override{Shadow: true}, End: true})
	testkit.Must(t, err)
	r.await("no override", func(s *wire.Snapshot) bool { return len(s.Overrides) == 0 })
}

func TestBadValueIsRefusedOnceAndTheLastGoodOneStays(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t)
	publish(t, at(etcd.Addr), rates{"a": 1, "b": 1})
	r := follow(t, at(etcd.Addr))
	r.awaitRates(rates{"a": 1, "b": 1})
	value := func(name string, rate int) string {
		return fmt.Sprintf(`{"version":1,"policy":{"name":%q,"rate":"%d/s"},"rate":%[2]d,"burst":1}`, name, rate)
	}
	bad := []string{"junk", "", `{"version":99}`, value("a", -1), value("another", 5)}
	for _, v := range bad {
		etcd.Ctl("put", settingsDir+"a", v)
	}
	testserver.Eventually(t, "the refusals", func() bool { return r.Refused() == uint64(len(bad)) })
	etcd.Restart()
	etcd.Ctl("put", settingsDir+"b", value("b", 2))
	r.awaitRates(rates{"a": 1, "b": 2})
	if r.Refused() != uint64(len(bad)) || !r.logged("version 99") || !r.logged("control/settings/a") {
		t.Errorf("refused %d values, or did not log the key and the cause", r.Refused())
	}
}

func TestCompactionWhileDisconnected(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t)
	proxy := testserver.StartProxy(t, etcd.Addr)
	publish(t, at(etcd.Addr), rates{"changed": 1, "deleted": 1})
	r := follow(t, at(proxy.Addr))
	r.awaitRates(rates{"changed": 1, "deleted": 1})

	proxy.Cut()
	publish(t, at(etcd.Addr), rates{"changed": 2})
	put, err := etcd.Client().Put(t.Context(), "/elsewhere", "")
	testkit.Must(t, err)
	etcd.Ctl("compact", fmt.Sprint(put.Header.Revision))
	proxy.Heal()
	r.awaitRates(rates{"changed": 2})
	if snapshots, connections := len(r.all()), proxy.Connections(); snapshots != 2 || connections > 3 {
		t.Errorf("it took %d snapshots and %d connections", snapshots, connections)
	}
}

func TestRestoreFromABackup(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t)
	r := follow(t, at(etcd.Addr))
	publish(t, at(etcd.Addr), rates{"a": 1})
	backup := etcd.Snapshot()
	publish(t, at(etcd.Addr), rates{"a": 2}, rates{"a": 3}, rates{"a": 4}, rates{"a": 5}, rates{"a": 6, "new": 1})
	before := r.awaitRates(rates{"a": 6, "new": 1})

	etcd.Restore(backup)
	r.awaitRates(rates{"a": 1})
	publish(t, at(etcd.Addr), rates{"a": 7})
	if after := r.awaitRates(rates{"a": 7}); after.Revision >= before.Revision {
		t.Errorf("the revision went from %d to %d, so this tested no restore", before.Revision, after.Revision)
	}
}

func TestSilentPartition(t *testing.T) {
	t.Parallel()
	for name, long := range map[string]bool{"brief": false, "long": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			etcd := testserver.StartEtcd(t)
			proxy := testserver.StartProxy(t, etcd.Addr)
			publish(t, at(etcd.Addr), rates{"a": 1})
			r := follow(t, at(proxy.Addr))
			r.awaitRates(rates{"a": 1})

			proxy.Swallow()
			publish(t, at(etcd.Addr), rates{"a": 2})
			if long {
				testserver.Eventually(t, "staleness, and a word of it", func() bool {
					return time.Since(r.LastContact()) > etcdstore.StaleAfter && r.logged("level=WARN")
				})
			}
			r.awaitRates(rates{"a": 1})
			proxy.Heal()
			healed := time.Now()
			r.awaitRates(rates{"a": 2})
			if r.LastContact().Before(healed) {
				t.Error("still stale")
			}
		})
	}
}

func TestIdleWatcherStaysInContactOnOneConnection(t *testing.T) {
	t.Parallel()
	proxy := testserver.StartProxy(t, testserver.StartEtcd(t).Addr)
	r := follow(t, at(proxy.Addr))
	r.awaitRates(rates{})
	start := time.Now()
	testserver.Eventually(t, "later contact", func() bool { return r.LastContact().Sub(start) > etcdstore.StaleAfter })
	if len(r.all()) != 1 || proxy.Connections() != 1 {
		t.Errorf("%d snapshots, %d connections", len(r.all()), proxy.Connections())
	}
}

func TestWatchAgainAfterTheTokenExpired(t *testing.T) {
	t.Parallel()
	certs := testserver.NewCerts(t)
	// etcd 3.4 has no flag for the life of its default tokens.
	etcd := testserver.StartEtcd(t, "--bcrypt-cost", "4", "--auth-token", "jwt,sign-method=ES256,ttl=2s,priv-key="+certs.KeyFile)
	etcd.Ctl("user", "add", "root:secret")
	etcd.Ctl("user", "grant-role", "root", "root")
	etcd.Ctl("auth", "enable")
	proxy := testserver.StartProxy(t, etcd.Addr)
	direct, proxied := at(etcd.Addr), at(proxy.Addr)
	direct.User, direct.Password, proxied.User, proxied.Password = "root", "secret", "root", "secret"
	r := follow(t, proxied)
	publish(t, direct, rates{"a": 1})
	r.awaitRates(rates{"a": 1})

	store := open(t, direct)
	term, err := store.Campaign(t.Context(), "test")
	testkit.Must(t, err)
	start := time.Now()
	testserver.Eventually(t, "the token to expire", func() bool { return r.LastContact().Sub(start) > 5*time.Second })
	if _, err := term.Publish(t.Context(), nil); err != nil {
		t.Errorf("an expired token cost the leader a write: %v", err)
	}
	term.Resign()
	proxy.Cut()
	proxy.Heal()
	for rate := 2.0; rate <= 3; rate++ { // the first may come by the listing, and the second cannot
		publish(t, direct, rates{"a": rate})
		r.awaitRates(rates{"a": rate})
	}
}

func TestLostDataLeavesTheLimitsInForce(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*testserver.Etcd){
		"empty disk":     (*testserver.Etcd).Wipe,
		"prefix deleted": func(etcd *testserver.Etcd) { etcd.Ctl("del", "--prefix", etcdstore.DefaultPrefix) },
		"and then garbage for the marker": func(etcd *testserver.Etcd) {
			etcd.Ctl("del", "--prefix", etcdstore.DefaultPrefix)
			etcd.Ctl("put", etcdstore.DefaultPrefix+wire.PublishedKey, "garbage")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			etcd := testserver.StartEtcd(t)
			all := rates{}
			for i := range 300 { // more than one transaction holds
				all[fmt.Sprint("p", i)] = 1
			}
			publish(t, at(etcd.Addr), all)
			r := follow(t, at(etcd.Addr))
			r.await("the settings", func(s *wire.Snapshot) bool { return s.Complete })

			lose(etcd)
			held := r.await("the loss", func(s *wire.Snapshot) bool { return !s.Complete })
			if !maps.Equal(ratesOf(held), all) || !r.logged("lost the settings") {
				t.Fatalf("%d settings were held, or the loss was not logged", len(held.Settings))
			}
			delete(all, "p0")
			publish(t, at(etcd.Addr), all)
			r.await("the removal of p0", func(s *wire.Snapshot) bool { return s.Complete && maps.Equal(ratesOf(s), all) })
			for _, s := range r.all() {
				if len(s.Settings) < len(all) {
					t.Errorf("revision %d had only %d settings", s.Revision, len(s.Settings))
				}
			}
			publish(t, at(etcd.Addr), rates{})
			r.awaitRates(rates{})
		})
	}
}

func TestStartsWhileEtcdIsDown(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t)
	publish(t, at(etcd.Addr), rates{"a": 1})
	etcd.Stop()
	r := follow(t, at(etcd.Addr))
	testserver.Eventually(t, "the cause to be logged", func() bool { return r.logged("connection refused") })
	if !r.LastContact().IsZero() || len(r.all()) > 0 {
		t.Error("there was contact with an etcd that is down")
	}
	etcd.Restart()
	r.awaitRates(rates{"a": 1})
}
