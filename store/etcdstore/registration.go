package etcdstore

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flyball/flyball/internal/mirror"
	"github.com/flyball/flyball/internal/wire"
)

// lostFor is the longest that an agent shows as lost: time to be noticed by someone who has just
// edited a policy, but not so long that every crash of the day is listed.
const lostFor = 5 * time.Minute

// Registration keeps one agent's latest report, receipt and guards in etcd for as long as the agent lives.
type Registration struct {
	store  *Store
	key    string // relative to the store's prefix
	stored func(wire.Report, int64)

	latest  atomic.Pointer[wire.Report]
	receipt atomic.Pointer[wire.Receipt]
	guards  atomic.Pointer[wire.Guards]
	wake    chan struct{}
	changes chan mirror.Update // to the agent's own keys
	cancel  context.CancelFunc
	running sync.WaitGroup
	alive   *lease // the latest; only run uses it
}

// Register returns at once; the agent appears in etcd with its first Report or Receipt. Only the loads
// that have changed are written, and stored is called with those and their revision, from one goroutine.
// That happens again for the whole report after a lapsed lease, a broken connection, a restore or
// another client's change to the agent's keys, each of which is first announced by a revision of zero.
func (s *Store) Register(id string, stored func(report wire.Report, revision int64)) *Registration {
	ctx, cancel := context.WithCancel(s.ctx)
	r := &Registration{
		store: s, key: wire.AgentsDir + id, stored: stored,
		wake: make(chan struct{}, 1), changes: make(chan mirror.Update), cancel: cancel,
	}
	r.running.Go(func() {
		select {
		case <-r.wake:
			r.run(ctx)
		case <-ctx.Done():
		}
	})
	return r
}

// Report replaces the agent's report, without waiting for etcd. One that has not been written
// yet is dropped. The caller must not change report afterwards.
func (r *Registration) Report(report wire.Report) {
	r.latest.Store(&report)
	r.stir()
}

// Receipt replaces the agent's receipt, as Report does its report.
func (r *Registration) Receipt(receipt wire.Receipt) {
	r.receipt.Store(&receipt)
	r.stir()
}

// Guards replaces the agent's guards, as Report does its report. It writes nothing if they are the
// same. It is not safe for concurrent use.
func (r *Registration) Guards(guards wire.Guards) {
	if last := r.guards.Load(); last == nil || !maps.Equal(last.ByPolicy, guards.ByPolicy) {
		r.guards.Store(&guards)
		r.stir()
	}
}

// stir has the records written, without waiting.
func (r *Registration) stir() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// Close takes the agent out of the fleet. It waits at most a second for etcd.
func (r *Registration) Close() {
	r.cancel()
	r.running.Wait()
}

func (r *Registration) run(ctx context.Context) {
	defer r.cancel()
	r.running.Go(func() {
		// The lease's renewals serve as this watch's probe.
		r.store.follow(ctx, r.key, false, func(update mirror.Update) {
			select {
			case r.changes <- update:
			case <-ctx.Done():
			}
		})
	})
	_ = r.store.persist(ctx, "reporting", r.hold) // fails only by being stopped
	r.leave()
}

// hold writes reports under one lease, until that or one of its keys is lost.
func (r *Registration) hold(ctx context.Context, working func()) error {
	alive, err := r.store.grant(ctx, leaseTTL)
	if err != nil {
		return err
	}
	r.alive = alive
	keys := newHolding(alive)
	reports := parted[wire.Report, wire.Load]{
		key: r.key, dir: r.key + loadsInfix, stored: r.stored,
		entries: func(r *wire.Report) *map[string]wire.Load { return &r.Loads },
	}
	guards := parted[wire.Guards, wire.Guard]{
		key: r.key + guardsSuffix, dir: r.key + guardsInfix, stored: func(wire.Guards, int64) {},
		entries: func(g *wire.Guards) *map[string]wire.Guard { return &g.ByPolicy },
	}
	defer func() {
		// After a mere failure the keys stay, so that the next leases can take them over unnoticed.
		alive.end(nil)
		if ctx.Err() == nil && reports.last != nil {
			r.stored(*reports.last, 0)
		}
	}()
	// A write that waits for a connection must not delay the news that the lease has gone, or the
	// agent would take a census that has dropped it for one that counts it.
	writing, abandon := context.WithCancel(ctx)
	defer abandon()
	context.AfterFunc(alive.ctx, abandon)
	var receipt *wire.Receipt
	var seen *holding
	for {
		if err := reports.write(writing, keys, r.latest.Load()); err != nil {
			return err
		}
		if latest := r.receipt.Load(); latest != receipt {
			if _, err := keys.put(writing, map[string]wire.Record{r.key + receiptSuffix: latest}); err != nil {
				return err
			}
			receipt = latest
		}
		if err := guards.write(writing, keys, r.guards.Load()); err != nil {
			return err
		}
		// This comes after the rest, or a new agent would show as lost for a moment.
		if seen == nil {
			seen, err = r.markSeen(writing)
			if err != nil {
				return err
			}
			defer seen.lease.end(nil)
		}
		working()
		select {
		case <-r.wake:
		case update := <-r.changes:
			if key := cmp.Or(keys.lost(update), seen.lost(update)); key != "" {
				return fmt.Errorf("%s was deleted or overwritten", r.store.prefix+key)
			}
		case <-alive.ctx.Done():
			return context.Cause(alive.ctx)
		case <-seen.lease.ctx.Done():
			return context.Cause(seen.lease.ctx)
		case <-ctx.Done():
			return nil
		}
	}
}

// markSeen writes the key that outlasts the agent's others unless it is closed, and so shows it as lost.
func (r *Registration) markSeen(ctx context.Context) (*holding, error) {
	lease, err := r.store.grant(ctx, lostFor)
	if err != nil {
		return nil, err
	}
	seen := newHolding(lease)
	_, err = seen.put(ctx, map[string]wire.Record{r.key + seenSuffix: wire.Seen{Connected: time.Now().UTC().Truncate(time.Second)}})
	if err != nil {
		lease.end(nil)
	}
	return seen, err
}

// leave deletes the mark before the other keys, so that the agent never shows as lost. It goes by
// the key, since a write that Close interrupted may have put that under a lease of which it never heard.
func (r *Registration) leave() {
	if r.alive == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), revokeTimeout)
	defer cancel()
	_, _ = r.store.do(ctx, clientv3.OpDelete(r.store.prefix+r.key+seenSuffix)) // both lapse anyway
	r.alive.revoke(ctx)
}
