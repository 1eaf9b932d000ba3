package etcdstore

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flyball/flyball/policy"
)

// Registration keeps one agent's latest report, receipt and guards in etcd for as long as the agent lives.
type Registration struct {
	store  *Store
	key    string // relative to the store's prefix
	stored func(policy.Report, int64)

	latest  atomic.Pointer[policy.Report]
	receipt atomic.Pointer[policy.Receipt]
	guards  atomic.Pointer[policy.Guards]
	wake    chan struct{}
	changes chan Batch // to the agent's own keys
	cancel  context.CancelFunc
	done    chan struct{}
}

// Register returns at once; the agent appears in etcd with its first Report or Receipt. Each time a report
// is written, stored is called with it and its revision, from one goroutine. That happens again
// for the same report after a lapsed lease, a broken connection, a restore or another client's change
// to the agent's keys, each of which is first announced by a revision of zero.
func (s *Store) Register(id string, stored func(report policy.Report, revision int64)) *Registration {
	ctx, cancel := context.WithCancel(s.ctx)
	r := &Registration{
		store: s, key: AgentsDir + id, stored: stored,
		wake: make(chan struct{}, 1), changes: make(chan Batch), cancel: cancel, done: make(chan struct{}),
	}
	go func() {
		defer close(r.done)
		select {
		case <-r.wake:
			r.run(ctx)
		case <-ctx.Done():
		}
	}()
	return r
}

// Report replaces the agent's report, without waiting for etcd. One that has not been written
// yet is dropped. The caller must not change report afterwards.
func (r *Registration) Report(report policy.Report) {
	r.latest.Store(&report)
	r.stir()
}

// Receipt replaces the agent's receipt, as Report does its report.
func (r *Registration) Receipt(receipt policy.Receipt) {
	r.receipt.Store(&receipt)
	r.stir()
}

// Guards replaces the agent's guards, as Report does its report. It writes nothing if they are the
// same. It is not safe for concurrent use.
func (r *Registration) Guards(guards policy.Guards) {
	if last := r.guards.Load(); last == nil || !maps.Equal(last.ByPolicy, guards.ByPolicy) {
		r.guards.Store(&guards)
		r.stir()
	}
}

func (r *Registration) stir() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// Close takes the agent out of the fleet. It waits at most a second for etcd.
func (r *Registration) Close() {
	r.cancel()
	<-r.done
}

func (r *Registration) run(ctx context.Context) {
	var following sync.WaitGroup
	defer following.Wait()
	defer r.cancel()
	following.Go(func() {
		// The lease's renewals serve as this watch's probe.
		r.store.follow(ctx, r.key, false, func(batch Batch) {
			select {
			case r.changes <- batch:
			case <-ctx.Done():
			}
		})
	})
	_ = r.store.persist(ctx, "reporting", r.hold) // fails only by being stopped
}

// hold writes reports under one lease, until that or one of its keys is lost.
func (r *Registration) hold(ctx context.Context, working func()) error {
	lease, err := r.store.grant(ctx)
	if err != nil {
		return err
	}
	var report *policy.Report
	defer func() {
		// After a mere failure the key stays, so that the next lease can take it over unnoticed.
		if lease.end(nil); ctx.Err() != nil {
			lease.revoke()
		} else if report != nil {
			r.stored(*report, 0)
		}
	}()
	var receipt *policy.Receipt
	var guards *policy.Guards
	written := revisions{}
	for {
		if latest := r.latest.Load(); latest != report {
			if written[r.key], err = r.write(ctx, lease, r.key, latest); err != nil {
				return err
			}
			report = latest
			r.stored(*report, written[r.key])
		}
		if latest := r.receipt.Load(); latest != receipt {
			key := r.key + receiptSuffix
			if written[key], err = r.write(ctx, lease, key, latest); err != nil {
				return err
			}
			receipt = latest
		}
		if latest := r.guards.Load(); latest != guards {
			key := r.key + guardsSuffix
			if written[key], err = r.write(ctx, lease, key, latest); err != nil {
				return err
			}
			guards = latest
		}
		working()
		select {
		case <-r.wake:
		case batch := <-r.changes:
			if key := written.lost(batch); key != "" {
				return fmt.Errorf("%s was deleted or overwritten", r.store.prefix+key)
			}
		case <-lease.ctx.Done():
			return context.Cause(lease.ctx)
		case <-ctx.Done():
			return nil
		}
	}
}

func (r *Registration) write(ctx context.Context, lease *lease, key string, record any) (revision int64, err error) {
	value, err := policy.Encode(record)
	if err != nil {
		return 0, err
	}
	response, err := r.store.do(ctx, clientv3.OpPut(r.store.prefix+key, string(value), clientv3.WithLease(lease.id)))
	if err != nil {
		return 0, err
	}
	return response.Put().Header.Revision, nil
}

// revisions are those of an agent's own latest writes, by key.
type revisions map[string]int64

// lost names a key that batch shows to have changed since it was written, if there is one.
func (written revisions) lost(batch Batch) string {
	for key, revision := range written {
		changed := slices.ContainsFunc(batch.Entries, func(e Entry) bool { return e.Key == key && e.Revision > revision })
		listed := slices.ContainsFunc(batch.Entries, func(e Entry) bool { return e.Key == key })
		if changed || batch.Whole && batch.Revision >= revision && !listed {
			return key
		}
	}
	return ""
}
