package etcdstore

import (
	"context"
	"sync/atomic"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flyball/flyball/policy"
)

// Registration keeps one agent's latest report in etcd for as long as the agent lives.
type Registration struct {
	store  *Store
	key    string
	stored func(policy.Report, int64)

	latest atomic.Pointer[policy.Report]
	wake   chan struct{}
	cancel context.CancelFunc
	done   chan struct{}
}

// Register returns at once; the agent appears in etcd with its first Report. Each time a report
// is written, stored is called with it and its revision, from one goroutine. That happens again
// for the same report after a lapsed lease, a broken connection or a restore.
func (s *Store) Register(id string, stored func(report policy.Report, revision int64)) *Registration {
	ctx, cancel := context.WithCancel(s.ctx)
	r := &Registration{
		store: s, key: s.prefix + AgentsDir + id, stored: stored,
		wake: make(chan struct{}, 1), cancel: cancel, done: make(chan struct{}),
	}
	go func() {
		defer close(r.done)
		select {
		case <-r.wake:
			_ = s.persist(ctx, "reporting", r.hold) // fails only by being stopped
		case <-ctx.Done():
		}
	}()
	return r
}

// Report replaces the agent's report, without waiting for etcd. One that has not been written
// yet is dropped. The caller must not change report afterwards.
func (r *Registration) Report(report policy.Report) {
	r.latest.Store(&report)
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

// hold writes reports under one lease, until that is lost.
func (r *Registration) hold(ctx context.Context, working func()) error {
	lease, err := r.store.grant(ctx)
	if err != nil {
		return err
	}
	defer func() {
		// After a mere failure the key stays, so that the next lease can take it over unnoticed.
		if lease.end(nil); ctx.Err() != nil {
			lease.revoke()
		}
	}()
	var written *policy.Report
	for {
		if report := r.latest.Load(); report != written {
			if err := r.write(ctx, lease, *report); err != nil {
				return err
			}
			written = report
			working()
		}
		select {
		case <-r.wake:
		case <-lease.ctx.Done():
			return context.Cause(lease.ctx)
		case <-ctx.Done():
			return nil
		}
	}
}

func (r *Registration) write(ctx context.Context, lease *lease, report policy.Report) error {
	value, err := policy.Encode(report)
	if err != nil {
		return err
	}
	response, err := r.store.do(ctx, clientv3.OpPut(r.key, string(value), clientv3.WithLease(lease.id)))
	if err != nil {
		return err
	}
	r.stored(report, response.Put().Header.Revision)
	return nil
}
