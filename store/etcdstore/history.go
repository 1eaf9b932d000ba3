package etcdstore

import (
	"context"
	"crypto/rand"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flyball/flyball/internal/mirror"
	"github.com/flyball/flyball/internal/wire"
)

// History returns every event that is kept, oldest first.
func (s *Store) History(ctx context.Context) ([]wire.Event, error) {
	dir, err := readDir[wire.Event](ctx, s, wire.HistoryDir)
	return mirror.Events(dir), err
}

// Note adds to the history what an operator has done outside etcd.
func (s *Store) Note(ctx context.Context, event wire.Event) error {
	if err := checkRemarks(event.By, event.Why); err != nil {
		return err
	}
	op, err := s.recordOp(event)
	if err == nil {
		_, err = s.do(ctx, op)
	}
	if err == nil {
		s.trim(ctx, event.Kind)
	}
	return err
}

// Record adds events to the history, and returns how many of them it stored.
func (t *Term) Record(ctx context.Context, events []wire.Event) (stored int, err error) {
	writes, kinds := make([][]clientv3.Op, len(events)), map[wire.EventKind]bool{}
	for i, event := range events {
		op, err := t.store.recordOp(event)
		if err != nil {
			return 0, err
		}
		writes[i], kinds[event.Kind] = []clientv3.Op{op}, true
	}
	stored, err = t.writeGroups(ctx, writes)
	for kind := range kinds {
		t.store.trim(ctx, kind)
	}
	return stored, err
}

func (s *Store) eventsDir(kind wire.EventKind) string {
	return s.prefix + wire.HistoryDir + string(kind) + "/"
}

func (s *Store) recordOp(event wire.Event) (clientv3.Op, error) {
	event.Time = event.Time.UTC()
	value, err := wire.Encode(event)
	key := s.eventsDir(event.Kind) + event.Time.Format("20060102T150405.000Z-") + rand.Text()[:8]
	return clientv3.OpPut(key, string(value)), err
}

// trim deletes the oldest events past MaxEvents. If it fails, the next write makes up for that.
func (s *Store) trim(ctx context.Context, kind wire.EventKind) {
	dir := s.eventsDir(kind)
	err := s.call(ctx, func(ctx context.Context, client *clientv3.Client) error {
		all, err := client.Get(ctx, dir, clientv3.WithPrefix(), clientv3.WithCountOnly())
		if err != nil || all.Count <= wire.MaxEvents {
			return err
		}
		oldest, err := client.Get(ctx, dir, clientv3.WithPrefix(), clientv3.WithKeysOnly(),
			clientv3.WithRev(all.Header.Revision), clientv3.WithLimit(all.Count-wire.MaxEvents))
		if err != nil || len(oldest.Kvs) == 0 {
			return err
		}
		_, err = client.Delete(ctx, dir, clientv3.WithRange(string(oldest.Kvs[len(oldest.Kvs)-1].Key)+"\x00"))
		return err
	})
	if err != nil && ctx.Err() == nil {
		s.log.Warn("could not trim the history", "err", err)
	}
}
