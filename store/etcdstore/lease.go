package etcdstore

import (
	"context"
	"errors"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// leaseTTL is how long the keys of a dead controller or agent stay.
	leaseTTL   = 3 * time.Second
	renewEvery = leaseTTL / 3
	// revokeTimeout is short because it delays a shutdown, and the lease lapses anyway.
	revokeTimeout = time.Second
)

var errLapsed = errors.New("the lease lapsed")

// lease is renewed until its ctx ends, which it does at the first failure: after a broken
// connection, nothing written under it can be assumed to be there still.
type lease struct {
	store *Store
	id    clientv3.LeaseID
	ctx   context.Context
	end   context.CancelCauseFunc
}

func (s *Store) grant(ctx context.Context) (*lease, error) {
	l := &lease{store: s}
	err := s.call(ctx, func(ctx context.Context, client *clientv3.Client) error {
		granted, err := client.Grant(ctx, int64(leaseTTL.Seconds()))
		if err != nil {
			return err
		}
		l.id = granted.ID
		l.ctx, l.end = context.WithCancelCause(s.ctx)
		go func() { l.end(l.renew(client)) }()
		return nil
	})
	return l, err
}

func (l *lease) renew(client *clientv3.Client) error {
	silence := time.AfterFunc(leaseTTL, func() {
		l.end(errSilent)
		l.store.disconnect(client)
	})
	defer silence.Stop()
	stream, err := pb.NewLeaseClient(client.ActiveConnection()).LeaseKeepAlive(l.ctx)
	if err != nil {
		return err
	}
	for {
		if err := stream.Send(&pb.LeaseKeepAliveRequest{ID: int64(l.id)}); err != nil {
			return err
		}
		renewed, err := stream.Recv()
		if err != nil {
			return err
		}
		if renewed.TTL <= 0 {
			return errLapsed
		}
		silence.Reset(leaseTTL)
		if err := sleep(l.ctx, renewEvery); err != nil {
			return err
		}
	}
}

// revoke ends the lease and tries to delete its keys at once.
func (l *lease) revoke() {
	l.end(nil)
	ctx, cancel := context.WithTimeout(context.Background(), revokeTimeout)
	defer cancel()
	_ = l.store.call(ctx, func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.Revoke(ctx, l.id)
		return err
	})
}
