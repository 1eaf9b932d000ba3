package etcdstore

import (
	"context"
	"maps"
	"time"

	"github.com/flyball/flyball/internal/wire"
)

// PutOverride replaces a policy's pin, or its shadow. Agents obey it until it expires, and etcd then deletes it.
func (s *Store) PutOverride(ctx context.Context, name string, override wire.Override) error {
	_, err := s.Apply(ctx, Change{Policy: name, Override: override})
	return err
}

// Overrides returns the overrides in force, by slot. A bad value is logged and left out.
func (s *Store) Overrides(ctx context.Context) (map[string]wire.Override, error) {
	dir, err := readDir[wire.Override](ctx, s, wire.OverridesDir)
	overrides, now := dir.All(), time.Now()
	maps.DeleteFunc(overrides, func(_ string, o wire.Override) bool { return !o.Active(now) })
	return overrides, err
}

// Settings returns a copy of each setting in the Snapshot.
func (s *Store) Settings(ctx context.Context) (map[string]wire.Setting, error) {
	snapshot, err := s.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	settings := make(map[string]wire.Setting, len(snapshot.Settings))
	for name, setting := range snapshot.Settings {
		settings[name] = *setting
	}
	return settings, nil
}
