package etcdstore

import (
	"context"
	"errors"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flyball/flyball/internal/wire"
)

const (
	// standbyEvery is how often a standby looks for a vacancy.
	standbyEvery = 250 * time.Millisecond
	// standbyTimeout lets it leave a member that has hung before the leader's lease has run out.
	standbyTimeout = 2 * time.Second
)

// ErrNotLeader is returned by a Term that has ended. Campaign again.
var ErrNotLeader = errors.New("this controller no longer leads")

// Term is one controller's time as the leader, and the only way to write settings.
type Term struct {
	store *Store
	lease *lease
	// won is the revision at which the leader key was written.
	won int64
}

// Campaign waits until this controller leads, through any outage of etcd. It fails only when ctx
// ends or the store closes. The id is for people to read. Resign the Term when done with it,
// even if it has ended.
//
// Waiting takes neither a key nor a lease. A standby wins by the one transaction that creates the
// leader key under a new lease, which etcd refuses if that lease has lapsed.
func (s *Store) Campaign(ctx context.Context, id string) (*Term, error) {
	var term *Term
	err := s.persist(ctx, "standing for leader", func(ctx context.Context, working func()) error {
		// The first look may have to connect and log in.
		for timeout := callTimeout; ; timeout = standbyTimeout {
			vacant, err := s.vacant(ctx, timeout)
			if vacant {
				term, err = s.claim(ctx, id)
			}
			if err != nil {
				return err
			}
			working()
			if term != nil {
				return nil
			}
			if err := sleep(ctx, standbyEvery); err != nil {
				return err
			}
		}
	})
	return term, err
}

func (s *Store) vacant(ctx context.Context, timeout time.Duration) (vacant bool, err error) {
	err = s.callWithin(ctx, timeout, func(ctx context.Context, client *clientv3.Client) error {
		current, err := client.Get(ctx, s.prefix+wire.LeaderKey)
		vacant = err == nil && (current.Count == 0 || current.Kvs[0].Lease == 0)
		return err
	})
	return vacant, err
}

// claim returns no Term if another controller was quicker.
func (s *Store) claim(ctx context.Context, id string) (*Term, error) {
	value, err := wire.Encode(wire.Leader{ID: id})
	if err != nil {
		return nil, err
	}
	lease, err := s.grant(ctx, leaseTTL)
	if err != nil {
		return nil, err
	}
	key := s.prefix + wire.LeaderKey
	// A key with no lease is a stray write, which would otherwise hold the lead for ever.
	vacant := clientv3.Compare(clientv3.LeaseValue(key), "=", 0)
	put := clientv3.OpPut(key, string(value), clientv3.WithLease(lease.id))
	response, err := s.do(ctx, clientv3.OpTxn([]clientv3.Cmp{vacant}, []clientv3.Op{put}, nil))
	if err != nil || !response.Txn().Succeeded {
		lease.revoke(context.WithoutCancel(ctx))
		return nil, err
	}
	return &Term{store: s, lease: lease, won: response.Txn().Header.Revision}, nil
}

// Leader returns the id of the leading controller, or "" if there is none.
func (s *Store) Leader(ctx context.Context) (string, error) {
	value, err := s.readKey(ctx, wire.LeaderKey)
	if value == nil {
		return "", err
	}
	leader, err := wire.Decode[wire.Leader](value)
	if err != nil {
		return "", fmt.Errorf("%s: %w", s.prefix+wire.LeaderKey, err)
	}
	return leader.ID, nil
}

// Done is closed when the term ends: it was resigned, or its lease could not be renewed.
func (t *Term) Done() <-chan struct{} { return t.lease.ctx.Done() }

// Resign ends the term and lets a standby take over at once. The settings stay.
func (t *Term) Resign() { t.lease.revoke(context.Background()) }

// fenced runs ops as one transaction, provided that etcd still counts this term as the leader's.
func (t *Term) fenced(ctx context.Context, ops ...clientv3.Op) (*clientv3.TxnResponse, error) {
	if t.lease.ctx.Err() != nil {
		return nil, ErrNotLeader
	}
	key := t.store.prefix + wire.LeaderKey
	response, err := t.store.do(ctx, clientv3.OpTxn([]clientv3.Cmp{
		clientv3.Compare(clientv3.ModRevision(key), "=", t.won),
		// After a restore, a successor's key can have the same revision.
		clientv3.Compare(clientv3.LeaseValue(key), "=", t.lease.id),
	}, ops, nil))
	if err != nil {
		return nil, err
	}
	if !response.Txn().Succeeded {
		t.lease.end(ErrNotLeader)
		return nil, ErrNotLeader
	}
	return response.Txn(), nil
}
