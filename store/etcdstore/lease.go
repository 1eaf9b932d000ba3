package etcdstore

import (
	"context"
	"errors"
	"io"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// leaseTTL is how long the keys of a dead controller or agent stay, unless etcd grants more.
	leaseTTL = 3 * time.Second
	// renewalsPerTTL lets a lease outlive two renewals that are late.
	renewalsPerTTL = 3
	// revokeTimeout is short because it delays a shutdown, and the lease lapses anyway.
	revokeTimeout = time.Second
)

var errLapsed = errors.New("the lease lapsed")

// lease is renewed until its ctx ends, which it does at the first failure: after a broken
// connection, nothing written under it can be assumed to be there still.
type lease struct {
	store *Store
	id    clientv3.LeaseID
	// ttl is what etcd granted, which is never less than one and a half of its election timeouts.
	ttl time.Duration
	ctx context.Context
	end context.CancelCauseFunc
}

func (s *Store) grant(ctx context.Context, ttl time.Duration) (*lease, error) {
	l := &lease{store: s}
	err := s.call(ctx, func(ctx context.Context, client *clientv3.Client) error {
		granted, err := client.Grant(ctx, int64(ttl.Seconds()))
		if err != nil {
			return err
		}
		l.id, l.ttl = granted.ID, time.Duration(granted.TTL)*time.Second
		l.ctx, l.end = context.WithCancelCause(s.ctx)
		go func() { l.end(l.renew(client)) }()
		return nil
	})
	if l.ttl > ttl && !s.toldOfLongLease.Swap(true) {
		s.log.Info("etcd's election timeout makes leases longer, so a dead controller or agent is noticed later", "asked", ttl, "granted", l.ttl)
	}
	return l, err
}

func (l *lease) renew(client *clientv3.Client) error {
	silence := time.AfterFunc(l.ttl, func() {
		l.end(errSilent)
		l.store.disconnect(client)
	})
	defer silence.Stop()
	// A stream keeps the token that it was opened with, and newer etcds check that at each renewal.
	for loggedInAgain := false; ; loggedInAgain = true {
		renewals, err := l.renewOnOneStream(client, silence)
		if l.store.config.User == "" || !tokenRefused(rpctypes.Error(err)) || loggedInAgain && renewals == 0 {
			return err
		}
		// This call logs in, unless another has since the token expired.
		if _, err := client.TimeToLive(l.ctx, l.id); err != nil {
			return err
		}
	}
}

func (l *lease) renewOnOneStream(client *clientv3.Client, silence *time.Timer) (renewals int, err error) {
	stream, err := pb.NewLeaseClient(client.ActiveConnection()).LeaseKeepAlive(l.ctx)
	if err != nil {
		return 0, err
	}
	for ; ; renewals++ {
		// After io.EOF it is Recv that gives the cause.
		if err := stream.Send(&pb.LeaseKeepAliveRequest{ID: int64(l.id)}); err != nil && !errors.Is(err, io.EOF) {
			return renewals, err
		}
		renewed, err := stream.Recv()
		if err != nil {
			return renewals, err
		}
		if renewed.TTL <= 0 {
			return renewals, errLapsed
		}
		silence.Reset(l.ttl)
		if err := sleep(l.ctx, l.ttl/renewalsPerTTL); err != nil {
			return renewals, err
		}
	}
}

// revoke ends the lease and tries to delete its keys at once.
func (l *lease) revoke(ctx context.Context) {
	l.end(nil)
	ctx, cancel := context.WithTimeout(ctx, revokeTimeout)
	defer cancel()
	_ = l.store.call(ctx, func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.Revoke(ctx, l.id)
		return err
	})
}
