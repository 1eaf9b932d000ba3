package etcdstore

import (
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flyball/flyball/internal/wire"
)

// File returns what the leader last gave SetFile.
func (s *Store) File(ctx context.Context) (wire.File, error) {
	value, err := s.readKey(ctx, wire.FileKey)
	file, _ := wire.Decode[wire.File](value) // one that is absent or bad is not known, and the leader replaces it
	return file, err
}

// SetFile records which file is published. That outlasts the term.
func (t *Term) SetFile(ctx context.Context, file wire.File) error {
	value, err := wire.Encode(file)
	if err == nil {
		_, err = t.fenced(ctx, clientv3.OpPut(t.store.prefix+wire.FileKey, string(value)))
	}
	return err
}

// SetRefusals tells operators which of its policy files the leader has refused, and why. That ends with the term.
func (t *Term) SetRefusals(ctx context.Context, files map[string]string) error {
	key := t.store.prefix + wire.FileRefusedKey
	op := clientv3.OpDelete(key)
	if len(files) > 0 {
		value, err := wire.Encode(wire.Refusals{Files: files})
		if err != nil {
			return err
		}
		op = clientv3.OpPut(key, string(value), clientv3.WithLease(t.lease.id))
	}
	_, err := t.fenced(ctx, op)
	return err
}

// Refusals returns what the leader last gave SetRefusals, or nil if it has refused nothing.
func (s *Store) Refusals(ctx context.Context) (*wire.Refusals, error) {
	value, err := s.readKey(ctx, wire.FileRefusedKey)
	if value == nil {
		return nil, err
	}
	refusals, _ := wire.Decode[wire.Refusals](value) // even a bad one shows that there is a mistake
	return &refusals, nil
}

// SetSources brings etcd from the sources that it holds to those wanted, both by policy name.
func (t *Term) SetSources(ctx context.Context, stored, wanted map[string]wire.Source) error {
	return writeDir(ctx, t, wire.SourcesDir, stored, wanted, wire.Source.SameAs)
}

// Sources returns what SetSources stored.
func (s *Store) Sources(ctx context.Context) (map[string]wire.Source, error) {
	dir, err := readDir[wire.Source](ctx, s, wire.SourcesDir)
	return dir.All(), err
}

// Announce keeps a controller's stance in etcd until ctx ends, and returns then.
func (s *Store) Announce(ctx context.Context, id string, stance wire.Stance) {
	_ = s.persist(ctx, "announcing the policy file", func(ctx context.Context, working func()) error {
		lease, err := s.grant(ctx, leaseTTL)
		if err != nil {
			return err
		}
		defer lease.revoke(context.WithoutCancel(ctx))
		if _, err := newHolding(lease).put(ctx, map[string]wire.Record{wire.StancesDir + id: stance}); err != nil {
			return err
		}
		working()
		select {
		case <-lease.ctx.Done():
			return context.Cause(lease.ctx)
		case <-ctx.Done():
			return nil
		}
	}) // fails only by being stopped
}

// Stances returns what controllers now Announce, by their ids.
func (s *Store) Stances(ctx context.Context) (map[string]wire.Stance, error) {
	dir, err := readDir[wire.Stance](ctx, s, wire.StancesDir)
	return dir.All(), err
}
