package agent

import (
	"cmp"
	"context"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/handle"
	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

// Limiter enforces one policy. It stays valid through every change to that policy, and admits
// everything while there is none. It is safe for concurrent use. Get one from Agent.Limiter.
type Limiter struct {
	inside
	core     *limiter.Limiter
	clock    clock
	busy     atomic.Bool // it has been called since it was last measured
	kept     atomic.Bool // Agent.Limiter gave it out, so it outlives its policy
	stirred  signal      // the Agent's
	runQueue *runQueue   // the Agent's
	policy   atomic.Pointer[policy.Policy]
	name     string
	timers   sync.Pool // stopped ones, since a new one would be a third of the cost of a wait

	// The Agent's mu guards these.
	control *adaptive.Agent // keeps core at this agent's share of the setting, and measures it
	ledger  ledger.Ledger   // made when the policy first has scope redis
	mix     streamMix

	refused refused
}

// inside is embedded under this name, so that the field is not exported.
type inside = handle.Handle

// Name is the name of the policy.
func (l *Limiter) Name() string { return l.name }

// Policy returns the policy in force, or nil if there is none. The caller must not change it.
func (l *Limiter) Policy() *policy.Policy { return l.policy.Load() }

// Stats returns what the limiter has done so far, and how it stands now.
func (l *Limiter) Stats() Stats { return l.core.Stats(l.clock.now()) }

// Allow reports whether the rate admits a request that costs 1. It waits for nothing but Redis,
// and it ignores the guard and the concurrency cap, which need to know when a request ends: see Acquire.
func (l *Limiter) Allow() bool {
	l.touch()
	if l.core.Spend() {
		return true
	}
	now := l.clock.now()
	reason := l.core.Try(now)
	if reason != Admitted {
		l.noteRefusal("", Normal, reason, now)
	}
	return reason == Admitted
}

// AllowKey is Allow for one key's allowance.
func (l *Limiter) AllowKey(key string) bool {
	l.touch()
	now := l.clock.now()
	reason := l.core.TryKey(l.core.Params().KeyFor(key, netip.Addr{}), now)
	if reason != Admitted {
		l.noteRefusal(key, Normal, reason, now)
	}
	return reason == Admitted
}

// Check is Allow for any request, with the whole verdict.
func (l *Limiter) Check(req Request) (v Verdict) {
	l.check(&req, &v, l.clock.now())
	return v
}

func (l *Limiter) check(req *Request, v *Verdict, now time.Duration) {
	l.touch()
	var ask limiter.Request
	req.fill(&ask, l.core.Params())
	l.core.Decide(&ask, nil, v, now)
	if v.Reason != Admitted {
		l.noteRankedRefusal(req.Key, req.Priority, v.Reason, now)
	}
}

// Peek reads a request's allowance as Check would, but charges nothing and is not counted as a request.
func (l *Limiter) Peek(req Request) Verdict {
	var ask limiter.Request
	req.fill(&ask, l.core.Params())
	return l.core.Peek(ask, l.clock.now())
}

// Adjust charges the allowance for a request's Key and Plan with no decision, or refunds it if delta is negative.
// The allowance may go into debt, which later requests wait out, but never above its capacity.
func (l *Limiter) Adjust(req Request, delta float64) {
	l.touch()
	estimate := max(1, -delta)
	key := l.core.Params().KeyFor(req.Key, req.Client)
	l.core.Settle(limiter.Request{Key: key, Plan: req.Plan, Cost: estimate}, estimate+delta, l.clock.now())
}

// Acquire admits a request under the rate, the guard and the concurrency cap, or returns a
// *Refusal. If the policy has a queue or is a leaky bucket it may wait, but never past the end
// of ctx. End the Permit with Done when the work is finished.
func (l *Limiter) Acquire(ctx context.Context, req Request) (permit Permit, err error) {
	err = l.acquire(ctx, &req, &permit, alone)
	return // a Permit is not copied
}

// alone stands for the time in a call of acquire that is not one of several.
const alone time.Duration = -1

// acquire fills in p, which is zero, if the request is admitted. Requests under several policies
// pass the time, to share one reading of the clock, and yield once they have all their places.
func (l *Limiter) acquire(ctx context.Context, req *Request, p *Permit, at time.Duration) error {
	now := at
	if at == alone {
		now = l.clock.now()
	}
	l.touch()
	var ask limiter.Request
	params := l.core.Params()
	req.fill(&ask, params)
	if r, ok := ctx.Value(handle.RankKey{}).(*handle.Rank); ok {
		ask.Priority, ask.Tenant = cmp.Or(ask.Priority, r.Priority), cmp.Or(ask.Tenant, r.Tenant)
		ask.Plan = cmp.Or(ask.Plan, r.Plan)
	}
	if params.QueueSize > 0 || params.Rule.Algorithm == limiter.LeakyBucket {
		ask.MaxWait = patience(ctx)
	}
	p.limiter, p.key, p.cost, p.chargedAt, p.waited = l, ask.Key, req.Cost, now, params.Shared != nil
	p.plan = ask.Plan
	l.core.Decide(&ask, &p.ticket, &p.verdict, now)
	if p.verdict.Reason != Admitted || p.verdict.Wait > 0 || p.ticket.Queued() {
		if refusal := l.await(ctx, p, params); refusal != nil {
			l.noteRankedRefusal(req.Key, ask.Priority, refusal.Reason, now)
			return refusal
		}
	}
	if at == alone && l.runQueue.suspected(now) {
		p.yield()
	}
	return nil
}

// await turns any answer but a plain admission into an admission, or a *Refusal and the zero Permit.
func (l *Limiter) await(ctx context.Context, p *Permit, params *limiter.Params) *Refusal {
	v := &p.verdict
	var cause error
	if !v.Refused() {
		*v, cause = l.wait(ctx, &p.ticket, *v)
	}
	if v.Refused() {
		refusal := &Refusal{Policy: l.name, Reason: v.Reason, RetryAfter: v.Wait, Remaining: v.Remaining, Reset: v.Reset, cause: cause}
		*p = Permit{}
		return refusal
	}
	p.waited = true
	if !params.RateGatesQueue { // or it was charged on its way into the queue
		p.chargedAt = p.ticket.Start
	}
	return nil
}

// patience is how long the caller can wait.
func patience(ctx context.Context) time.Duration {
	if ctx.Err() != nil {
		return 0
	}
	if deadline, ok := ctx.Deadline(); ok {
		return max(0, time.Until(deadline))
	}
	return Forever
}

// wait sees a ticket through the queue and then to its turn in a leaky bucket.
// The error is the context's, if that ended first.
func (l *Limiter) wait(ctx context.Context, t *limiter.Ticket, v Verdict) (Verdict, error) {
	timer, ok := l.timers.Get().(*time.Timer)
	if !ok {
		timer = time.NewTimer(Forever)
	}
	defer l.timers.Put(timer)
	defer timer.Stop()
	for t.Queued() || v.Wait > 0 && !v.Refused() {
		timer.Reset(v.Wait)
		var wake <-chan struct{}
		if t.Queued() {
			wake = t.Wake()
		}
		select {
		case <-ctx.Done():
		case <-timer.C:
		case <-wake:
		}
		switch {
		case ctx.Err() != nil:
			// A leaky bucket's turn is not refunded: the next request would share a later one's.
			l.core.Drop(t, l.clock.now())
			return Verdict{Reason: Expired, Wait: max(v.Wait, l.core.Params().QueueTimeout)}, ctx.Err()
		case t.Queued():
			v = l.core.Poll(t, l.clock.now())
		default:
			l.core.Resume(t, l.clock.now())
			v.Wait = 0
		}
	}
	return v, nil
}

// touch tells the Agent that there is something to measure, so that idle policies cost nothing.
func (l *Limiter) touch() {
	if !l.busy.Load() {
		l.busy.Store(true)
		l.stirred.raise()
	}
}
