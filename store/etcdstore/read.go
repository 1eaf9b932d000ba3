package etcdstore

import (
	"context"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flyball/flyball/internal/mirror"
	"github.com/flyball/flyball/internal/wire"
)

// List returns every key under dir, as one Whole update.
func (s *Store) List(ctx context.Context, dir string) (mirror.Update, error) {
	response, err := s.do(ctx, clientv3.OpGet(s.prefix+dir, clientv3.WithPrefix()))
	if err != nil {
		return mirror.Update{}, err
	}
	update := mirror.Update{Revision: response.Get().Header.Revision, Whole: true}
	for _, kv := range response.Get().Kvs {
		update.Entries = append(update.Entries, s.entry(kv))
	}
	return update, nil
}

func (s *Store) entry(kv *mvccpb.KeyValue) mirror.Entry {
	return mirror.Entry{Key: string(kv.Key[len(s.prefix):]), Value: kv.Value, Revision: kv.ModRevision}
}

// Snapshot returns the settings and overrides that etcd holds now. A bad value is logged and left out.
func (s *Store) Snapshot(ctx context.Context) (*wire.Snapshot, error) {
	listing, err := s.List(ctx, wire.ControlDir)
	if err != nil {
		return nil, err
	}
	return mirror.NewControl(s.refuse).Apply(listing), nil
}

// readDir copies a directory once. The copy is empty if there is an error.
func readDir[R wire.Record](ctx context.Context, s *Store, path string) (*mirror.Dir[R], error) {
	dir := &mirror.Dir[R]{Path: path, Refuse: s.refuse}
	listing, err := s.List(ctx, path)
	dir.Apply(listing)
	return dir, err
}

// readKey gives nil if there is no such key.
func (s *Store) readKey(ctx context.Context, key string) ([]byte, error) {
	response, err := s.do(ctx, clientv3.OpGet(s.prefix+key))
	if err != nil || len(response.Get().Kvs) == 0 {
		return nil, err
	}
	return response.Get().Kvs[0].Value, nil
}

func (s *Store) refuse(key string, err error) {
	s.log.Warn("refused a value in etcd", "key", s.prefix+key, "err", err)
}
