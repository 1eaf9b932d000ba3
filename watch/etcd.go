package watch

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/store/etcdstore"
)

// Etcd returns at once. It calls deliver when etcd first answers and after each change, from one
// goroutine, so deliver must be quick. A nil log means slog.Default.
func Etcd(store *etcdstore.Store, log *slog.Logger, deliver func(*Snapshot)) *Watcher {
	w := newWatcher(log)
	m := newMirror(w)
	w.start(func(ctx context.Context) {
		store.Follow(ctx, etcdstore.ControlDir, func(batch etcdstore.Batch) {
			w.touch()
			if snapshot := m.apply(batch); snapshot != nil {
				deliver(snapshot)
			}
		})
	})
	return w
}

// Read returns what etcd holds now. Bad values are logged to slog.Default and left out.
func Read(ctx context.Context, store *etcdstore.Store) (*Snapshot, error) {
	listing, err := store.List(ctx, etcdstore.ControlDir)
	if err != nil {
		return nil, err
	}
	return newMirror(newWatcher(nil)).apply(listing), nil
}

// mirror turns what etcd sends into snapshots.
type mirror struct {
	log        *slog.Logger
	settings   table[wire.Setting]
	limited    limited
	overrides  table[wire.Override]
	file       wire.File
	controller bool
	published  bool
	last       *Snapshot
}

func newMirror(w *Watcher) *mirror {
	return &mirror{
		log:       w.log,
		settings:  newTable(etcdstore.SettingsDir, decodeSetting, settingDigest, w.refuse),
		limited:   limited{refuse: w.refuse, settings: map[string]*wire.Setting{}, origins: map[string]*wire.Setting{}},
		overrides: newTable(etcdstore.OverridesDir, decodeOverride, overrideDigest, w.refuse),
	}
}

func decodeSetting(name string, value []byte) (wire.Setting, error) {
	setting, err := wire.Decode[wire.Setting](value)
	if err == nil && setting.Policy.Name != name {
		err = fmt.Errorf("it is the setting of %q", setting.Policy.Name)
	}
	return setting, err
}

func decodeOverride(_ string, value []byte) (wire.Override, error) {
	return wire.Decode[wire.Override](value)
}

// apply returns nil if the batch changed nothing.
func (m *mirror) apply(batch etcdstore.Batch) *Snapshot {
	wasPublished := m.published
	if batch.Whole {
		m.controller, m.published, m.file = false, false, wire.File{}
		m.settings.relist()
		m.overrides.relist()
	}
	// Deleting the whole prefix is a loss of data too, whereas one deleted setting was meant.
	wiped := slices.ContainsFunc(batch.Entries, func(e etcdstore.Entry) bool {
		return e.Deleted && e.Key == etcdstore.PublishedKey
	})
	for _, entry := range batch.Entries {
		switch entry.Key {
		case etcdstore.LeaderKey:
			m.controller = !entry.Deleted
		case etcdstore.PublishedKey:
			m.published = string(entry.Value) == etcdstore.Published
		case etcdstore.FileKey:
			m.file = etcdstore.DecodeFile(entry.Value)
		default:
			m.settings.apply(entry, wiped)
			m.overrides.apply(entry, false)
		}
	}
	m.overrides.sweep()
	if m.published {
		m.settings.sweep()
	} else if wasPublished {
		m.log.Warn("etcd has lost the settings; keeping the last ones until a controller publishes")
	}
	m.limited.apply(batch, &m.settings)
	m.settings.changed = false

	if last := m.last; last != nil && !m.limited.changed && !m.overrides.changed &&
		last.Controller == m.controller && last.Complete == m.published && last.File == m.file &&
		!slices.ContainsFunc(last.Unreadable, m.settings.gone) {
		return nil
	}
	m.last = &Snapshot{
		Revision:   batch.Revision,
		Settings:   m.limited.share(),
		Unreadable: m.settings.unreadable(),
		Overrides:  m.overrides.share(),
		Digest:     m.settings.sum + m.overrides.sum,
		File:       m.file,
		Controller: m.controller,
		Complete:   m.published,
	}
	return m.last
}
