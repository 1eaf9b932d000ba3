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

// SetFileRefused tells operators whether the leader has refused its policy file. That ends with the term.
func (t *Term) SetFileRefused(ctx context.Context, refused bool) error {
	key := t.store.prefix + wire.FileRefusedKey
	op := clientv3.OpDelete(key)
	if refused {
		op = clientv3.OpPut(key, wire.Marker, clientv3.WithLease(t.lease.id))
	}
	_, err := t.fenced(ctx, op)
	return err
}

// FileRefused returns what the leader last gave SetFileRefused.
func (s *Store) FileRefused(ctx context.Context) (bool, error) {
	value, err := s.readKey(ctx, wire.FileRefusedKey)
	return value != nil, err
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
