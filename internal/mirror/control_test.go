package mirror

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/flyball/flyball/internal/wire"
)

func TestASettingTakesItsLimitFromTheNewerKey(t *testing.T) {
	setting := func(revision int64, most, rate int) Entry {
		const format = `{"version":1,"policy":{"name":"p","rate":"10/s","adapt":{"cpu":0.5,"max_rate":"%d/s"}},"rate":%d,"burst":1}`
		return Entry{Key: wire.SettingsDir + "p", Revision: revision, Value: fmt.Appendf(nil, format, most, rate)}
	}
	limit := func(revision int64, rate int) Entry {
		return Entry{Key: wire.LimitsDir + "p", Revision: revision, Value: fmt.Appendf(nil, `{"version":2,"rate":%d,"burst":1}`, rate)}
	}
	changes := func(entries ...Entry) Update { return Update{Entries: entries} }
	listing := func(entries ...Entry) Update {
		return Update{Whole: true, Entries: entries}
	}
	m := NewControl(func(string, error) {})
	for _, step := range []struct {
		what       string
		update     Update
		most, rate float64 // zero if nothing may be delivered
	}{
		{"version 1 alone", listing(setting(1, 100, 10)), 100, 10},
		{"a new limit", changes(limit(2, 90)), 100, 90},
		{"the same, listed again", listing(limit(2, 90), setting(1, 100, 10)), 0, 0},
		{"an edit that the old limit would not fit", changes(setting(3, 50, 50), limit(3, 50)), 50, 50},
		{"a limit out of bounds", changes(limit(4, 70)), 0, 0},
		{"a deleted limit", changes(Entry{Key: wire.LimitsDir + "p", Revision: 5, Deleted: true}), 0, 0},
		{"a bad policy", changes(setting(6, -1, 20), limit(6, 20)), 0, 0},
		{"a limit for the bad policy", changes(limit(7, 21)), 0, 0},
		{"a setting newer than the limit", listing(limit(7, 21), setting(8, 50, 30)), 50, 30},
		{"a restore", listing(limit(2, 40), setting(1, 50, 30)), 50, 40},
	} {
		var most, rate float64
		if snapshot := m.Apply(step.update); snapshot != nil {
			most, rate = snapshot.Settings["p"].Policy.Adapt.MaxRate.PerSecond(), snapshot.Settings["p"].Rate
		}
		if most != step.most || rate != step.rate {
			t.Errorf("%s: delivered a rate of %v up to %v", step.what, rate, most)
		}
	}
}

// An agent is current when its digest is that of a fresh listing, so no history may leave a trace in it.
func TestTheDigestDependsOnlyOnWhatIsInForce(t *testing.T) {
	setting := func(name string, rate int) Entry {
		return put(wire.SettingsDir+name, fmt.Sprintf(`{"version":1,"policy":{"name":%q,"rate":"%d/s"},"rate":%[2]d,"burst":1}`, name, rate))
	}
	shadow := func(slot, why string) Entry {
		return put(wire.OverridesDir+slot, fmt.Sprintf(`{"version":1,"shadow":true,"expires":"2030-01-01T00:00:00Z","why":%q}`, why))
	}
	published := put(wire.PublishedKey, wire.Marker)
	final := Update{Whole: true, Entries: []Entry{published, setting("a", 2), shadow("a/shadow", "two")}}

	c := NewControl(func(string, error) {})
	first := c.Apply(Update{Whole: true, Entries: []Entry{
		published, setting("a", 1), setting("b", 1), put(wire.SettingsDir+"c", "junk"), shadow("a/shadow", "one"), shadow("b/shadow", ""),
	}})
	if len(first.Settings) != 2 || !slices.Equal(first.Unreadable, []string{"c"}) {
		t.Errorf("the first snapshot is %+v", first)
	}
	c.Apply(Update{Entries: []Entry{setting("a", 2), shadow("a/shadow", "two")}})
	got, want := c.Apply(final), NewControl(nil).Apply(final)
	if !reflect.DeepEqual(got, want) || got.Digest == first.Digest {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
