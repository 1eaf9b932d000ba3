package etcdstore_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/store/etcdstore"
)

func TestHistoryIsBoundedByKindAndSurvivesCompaction(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t)
	store := open(t, etcd.Addr)
	override := pin(5, time.Hour)
	override.By, override.Why = "oncall", "drill"
	testkit.Must(t, store.PutOverride(t.Context(), "api", override))

	const extra = 50
	events := make([]wire.Event, wire.MaxEvents+extra)
	for i := range events {
		events[i] = wire.Event{Time: time.Unix(int64(i), 0), Kind: wire.DecisionEvent, Policy: "api", Text: strconv.Itoa(i)}
	}
	_, err := lead(t, store).Record(t.Context(), events)
	testkit.Must(t, err)
	_, err = etcd.Client().Compact(t.Context(), get(t, etcd.Client(), "/").Header.Revision)
	testkit.Must(t, err)
	etcd.Ctl("put", "/flyball/history/policy/newer", `{"version":99}`)

	kept, err := store.History(t.Context())
	if err != nil || len(kept) != wire.MaxEvents+1 {
		t.Fatalf("%d events, %v", len(kept), err)
	}
	if e := kept[0]; e.Action != "pin" || e.By != "oncall" || e.Why != "drill" || !e.Expires.Equal(override.Expires) {
		t.Errorf("the first is %+v", e)
	}
	for _, e := range kept[1:] {
		if e.Time.Unix() < extra {
			t.Fatalf("kept the old event %+v", e)
		}
	}
}

func TestRefusedChangeLeavesNoTrace(t *testing.T) {
	t.Parallel()
	store := open(t, testserver.StartEtcd(t).Addr)
	testkit.Must(t, store.PutOverride(t.Context(), "api", pin(1, time.Hour)))
	overtaken := etcdstore.Change{Policy: "api", End: true, Allow: func(wire.Override) error {
		return store.PutOverride(t.Context(), "api", pin(2, time.Hour))
	}}
	if _, err := store.Apply(t.Context(), overtaken); err == nil || !strings.Contains(err.Error(), "someone else has just changed") {
		t.Errorf("an overtaken change gave %v", err)
	}
	wordy := pin(3, time.Hour)
	wordy.Why = strings.Repeat("x", 1001)
	if store.PutOverride(t.Context(), "api", wordy) == nil || store.PutOverride(t.Context(), wire.All, pin(4, time.Hour)) == nil {
		t.Error("a bad override was stored")
	}
	overrides, _ := store.Overrides(t.Context())
	if events, err := store.History(t.Context()); len(events) != 2 || len(overrides) != 1 || overrides["api"].Pin.Count != 2 {
		t.Errorf("history %v, overrides %v, %v", events, overrides, err)
	}
}
