package etcdstore

import (
	"context"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flyball/flyball/internal/wire"
)

// DecodeFile gives the zero File for a value that it cannot read. The leader will replace that.
func DecodeFile(value []byte) wire.File {
	file, _ := wire.Decode[wire.File](value)
	return file
}

// File returns what the leader last gave SetFile.
func (s *Store) File(ctx context.Context) (wire.File, error) {
	response, err := s.do(ctx, clientv3.OpGet(s.prefix+FileKey))
	if err != nil || len(response.Get().Kvs) == 0 {
		return wire.File{}, err
	}
	return DecodeFile(response.Get().Kvs[0].Value), nil
}

// SetFile records which file is published. That outlasts the term.
func (t *Term) SetFile(ctx context.Context, file wire.File) error {
	value, err := wire.Encode(file)
	if err == nil {
		_, err = t.fenced(ctx, clientv3.OpPut(t.store.prefix+FileKey, string(value)))
	}
	return err
}

// Announce keeps a controller's stance in etcd until ctx ends, and returns then.
func (s *Store) Announce(ctx context.Context, id string, stance wire.Stance) {
	_ = s.persist(ctx, "announcing the policy file", func(ctx context.Context, working func()) error {
		lease, err := s.grant(ctx, leaseTTL)
		if err != nil {
			return err
		}
		defer lease.revoke(context.WithoutCancel(ctx))
		if _, err := newHolding(lease).put(ctx, map[string]wire.Record{StancesDir + id: stance}); err != nil {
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
	return readAll(ctx, s, StancesDir, func(e Entry) (wire.Stance, error) {
		_, stance, err := DecodeStance(e)
		return stance, err
	})
}

// DecodeStance reads an entry of StancesDir.
func DecodeStance(entry Entry) (id string, stance wire.Stance, err error) {
	stance, err = wire.Decode[wire.Stance](entry.Value)
	return strings.TrimPrefix(entry.Key, StancesDir), stance, err
}
