package etcdstore_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/store/etcdstore"
)

func TestPublishWritesOnlyWhatDiffers(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t)
	client, store := etcd.Client(), open(t, etcd.Addr)
	term, settings := lead(t, store), manySettings(1000)
	publish(t, term, 1000, settings...)
	marker := get(t, client, wire.PublishedKey)
	if len(marker.Kvs) != 1 || marker.Kvs[0].ModRevision != marker.Header.Revision {
		t.Fatalf("the marker must come with the last of the settings: %v", marker)
	}

	publish(t, term, 0, settings...)
	if revision := get(t, client, wire.PublishedKey).Header.Revision; revision != marker.Header.Revision {
		t.Errorf("an unchanged Publish moved etcd from revision %d to %d", marker.Header.Revision, revision)
	}

	settings[0] = setting("p0", 20)
	publish(t, term, 301, settings[:700]...)
	etcd.Ctl("put", "/flyball/control/settings/p1", "junk")
	etcd.Ctl("del", "/flyball/control/settings/p2")
	if stored, err := store.Settings(t.Context()); len(stored) != 698 || stored["p0"].Rate != 20 {
		t.Errorf("read %d settings, p0 at %v, %v", len(stored), stored["p0"].Rate, err)
	}
	publish(t, term, 2, settings[:700]...)
}

func TestPublishSplitsBySize(t *testing.T) {
	t.Parallel()
	settings := manySettings(30)
	for i := range settings {
		p := &settings[i].Policy
		p.Key, p.Scope = policy.Source{Kind: policy.FromCaller}, policy.Instance
		for key := range 500 {
			p.Exceptions = append(p.Exceptions, policy.Exception{Key: fmt.Sprintf("%0120d", key), Exempt: true})
		}
	}
	store := open(t, testserver.StartEtcd(t).Addr)
	publish(t, lead(t, store), 30, settings...)
}

func TestBadSettingKeepsItsOldValueAndStopsNoOther(t *testing.T) {
	t.Parallel()
	store := open(t, testserver.StartEtcd(t).Addr)
	term := lead(t, store)
	publish(t, term, 1, setting("bad", 1))
	for i, rate := range []float64{math.NaN(), -1} {
		changed, err := term.Publish(t.Context(), []wire.Setting{setting("bad", rate), setting("good", float64(i+1))})
		if changed != 1 || err == nil || !strings.Contains(err.Error(), `"bad"`) {
			t.Errorf("Publish of rate %v = %d, %v", rate, changed, err)
		}
	}
	if stored, err := store.Settings(t.Context()); stored["bad"].Rate != 1 || stored["good"].Rate != 2 {
		t.Errorf("Settings = %v, %v", stored, err)
	}
}

func TestPrefixesDoNotOverlap(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t)
	with := func(prefix string) *etcdstore.Store {
		return openWith(t, etcdstore.Config{Endpoints: []string{etcd.Addr}, Prefix: prefix})
	}
	publish(t, lead(t, with("/a")), 1, setting("api", 1))
	publish(t, lead(t, with("/ab")), 0)
	if stored, err := with("/a/").Settings(t.Context()); len(stored) != 1 {
		t.Errorf("Settings = %v, %v", stored, err)
	}
}

func TestOverrides(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t)
	client, store := etcd.Client(), open(t, etcd.Addr)
	for _, bad := range []wire.Override{pin(1, -time.Second), {Expires: time.Now().Add(time.Hour)}} {
		if store.PutOverride(t.Context(), "api", bad) == nil {
			t.Errorf("stored %+v", bad)
		}
	}

	// The lease of the override that was replaced must not take its successor with it.
	testkit.Must(t, store.PutOverride(t.Context(), "api", pin(1, time.Second)))
	testkit.Must(t, store.PutOverride(t.Context(), "api", pin(2, time.Hour)))
	testkit.Must(t, store.PutOverride(t.Context(), "brief", pin(3, 2*time.Second)))
	testserver.Eventually(t, "an override to be deleted", func() bool { return get(t, client, wire.OverridesDir).Count < 2 })
	if overrides, err := store.Overrides(t.Context()); len(overrides) != 1 || overrides["api"].Pin.Count != 2 {
		t.Errorf("Overrides = %v, %v", overrides, err)
	}

	for _, want := range []bool{true, false} {
		if ended, err := store.Apply(t.Context(), etcdstore.Change{Policy: "api", End: true}); (ended != nil) != want || err != nil {
			t.Errorf("ended %v, %v; want one: %v", ended, err, want)
		}
	}
}
