package watch

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/flyball/flyball/store/etcdstore"
)

func TestASettingTakesItsLimitFromTheNewerKey(t *testing.T) {
	setting := func(revision int64, most, rate int) etcdstore.Entry {
		const format = `{"version":1,"policy":{"name":"p","rate":"10/s","adapt":{"cpu":0.5,"max_rate":"%d/s"}},"rate":%d,"burst":1}`
		return etcdstore.Entry{Key: etcdstore.SettingsDir + "p", Revision: revision, Value: fmt.Appendf(nil, format, most, rate)}
	}
	limit := func(revision int64, rate int) etcdstore.Entry {
		return etcdstore.Entry{Key: etcdstore.LimitsDir + "p", Revision: revision, Value: fmt.Appendf(nil, `{"version":2,"rate":%d,"burst":1}`, rate)}
	}
	changes := func(entries ...etcdstore.Entry) etcdstore.Batch { return etcdstore.Batch{Entries: entries} }
	listing := func(entries ...etcdstore.Entry) etcdstore.Batch {
		return etcdstore.Batch{Whole: true, Entries: entries}
	}
	m := newMirror(newWatcher(slog.New(slog.DiscardHandler)))
	for _, step := range []struct {
		what       string
		batch      etcdstore.Batch
		most, rate float64 // zero if nothing may be delivered
	}{
		{"version 1 alone", listing(setting(1, 100, 10)), 100, 10},
		{"a new limit", changes(limit(2, 90)), 100, 90},
		{"the same, listed again", listing(limit(2, 90), setting(1, 100, 10)), 0, 0},
		{"an edit that the old limit would not fit", changes(setting(3, 50, 50), limit(3, 50)), 50, 50},
		{"a limit out of bounds", changes(limit(4, 70)), 0, 0},
		{"a deleted limit", changes(etcdstore.Entry{Key: etcdstore.LimitsDir + "p", Revision: 5, Deleted: true}), 0, 0},
		{"a bad policy", changes(setting(6, -1, 20), limit(6, 20)), 0, 0},
		{"a limit for the bad policy", changes(limit(7, 21)), 0, 0},
		{"a setting newer than the limit", listing(limit(7, 21), setting(8, 50, 30)), 50, 30},
		{"a restore", listing(limit(2, 40), setting(1, 50, 30)), 50, 40},
	} {
		var most, rate float64
		if snapshot := m.apply(step.batch); snapshot != nil {
			most, rate = snapshot.Settings["p"].Policy.Adapt.MaxRate.PerSecond(), snapshot.Settings["p"].Rate
		}
		if most != step.most || rate != step.rate {
			t.Errorf("%s: delivered a rate of %v up to %v", step.what, rate, most)
		}
	}
}
