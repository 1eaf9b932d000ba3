package limiter

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flyball/flyball/internal/rate"
	"github.com/flyball/flyball/internal/verdict"
	"github.com/flyball/flyball/limiter/internal/batch"
	"github.com/flyball/flyball/limiter/internal/guard"
	"github.com/flyball/flyball/limiter/internal/keys"
	"github.com/flyball/flyball/limiter/internal/places"
	"github.com/flyball/flyball/limiter/internal/queue"
	"github.com/flyball/flyball/limiter/internal/rank"
)

// Limiter enforces one set of Params. It is safe for concurrent use. Make one with New.
type Limiter struct {
	config    atomic.Pointer[config] // replaced only with mu held
	batch     batch.Batch
	fallbacks atomic.Uint64
	unknown   unknownPlans
	swaps     sync.Mutex // serialises Swap, which converts keys after releasing mu

	// mu guards the rest. It is taken before any key's lock.
	mu       sync.Mutex
	now      time.Duration  // the latest time seen
	single   rate.Allowance // the allowance when there are no keys
	inFlight int
	shadowed int // of those in flight
	places   places.Table
	guard    guard.Guard
	ranking  rank.Ranking
	queue    queue.Queue
	counts   verdict.Counts
	latency  Histogram
	waits    Histogram
	table    *keys.Table // kept once made, so that its counts outlive a change of policy
	reported uint64      // the highest count of admissions that Stats has given
}

// New returns a Limiter whose allowance is unused.
func New(p Params, now time.Duration) (*Limiter, error) {
	l := &Limiter{}
	l.config.Store(&config{meter: *unlimited()})
	if err := l.Swap(p, now); err != nil {
		return nil, err
	}
	return l, nil
}

// Params returns the parameters in force. The caller must not change them.
func (l *Limiter) Params() *Params { return &l.config.Load().Params }

// Spend admits a request as Allow would, if that can be done without knowing the time.
// False is not a refusal: go on to call Allow.
func (l *Limiter) Spend() bool { return l.batch.Spend() }

// Allow is Check for a request with no key that costs 1 and cannot wait.
// A caller that must read a clock to get now can first try Spend.
func (l *Limiter) Allow(now time.Duration) bool { return l.Try(now) == Admitted }

// Try is Allow, with the reason for a refusal.
func (l *Limiter) Try(now time.Duration) Reason {
	if l.batch.Refuses(now) {
		return OverRate
	}
	switch c := l.config.Load(); {
	case c.table != nil:
		return l.TryKey("", now)
	case c.plain && c.meter.Metered() && l.admitsOne(now):
		return Admitted
	}
	var v Verdict
	l.decide(allowing, &Request{}, nil, &v, now)
	return v.Reason
}

// admitsOne admits a request that has only the single allowance to pass. False is not a refusal.
func (l *Limiter) admitsOne(now time.Duration) bool {
	c := l.lock(now)
	admitted := c.plain && c.table == nil && c.Overrides == nil && l.queue.Len() == 0 &&
		l.ranking.Plain(&rank.Place{}, Normal, "", l.now) && c.meter.TakeOne(&l.single, l.now) == Admitted
	if admitted {
		l.counts.Requests[Admitted]++
		if c.meter.TokenBucket() {
			l.batch.OfferLocked(&c.meter, c.meter.Left(&l.single, l.now), l.now)
		}
	}
	l.mu.Unlock()
	return admitted
}

// AllowKey is Check for a request that costs 1 and cannot wait.
func (l *Limiter) AllowKey(key string, now time.Duration) bool { return l.TryKey(key, now) == Admitted }

// TryKey is AllowKey, with the reason for a refusal.
func (l *Limiter) TryKey(key string, now time.Duration) Reason {
	if c := l.config.Load(); c.plain && c.table != nil && !c.Overrides.MayHave(key) {
		if c.table.Allow(key, now) {
			return Admitted
		}
		return OverRate
	}
	var v Verdict
	l.decide(checking, &Request{Key: key}, nil, &v, now)
	return v.Reason
}

// Check decides by the rate alone, for callers that cannot say when a request finishes.
// It never queues; a leaky bucket may still answer with a Wait of up to req.MaxWait.
func (l *Limiter) Check(req Request, now time.Duration) (v Verdict) {
	l.decide(checking, &req, nil, &v, now)
	return v
}

// Peek is Check for a cost too small to change the allowance. It is not counted as a request.
func (l *Limiter) Peek(req Request, now time.Duration) (v Verdict) {
	req.Cost = math.SmallestNonzeroFloat64
	l.decide(peeking, &req, nil, &v, now)
	return v
}

// Acquire decides by the rate, the caps on requests in flight and the queue. Unless the request
// is refused, its Ticket must end in Done, Drop or Undo. If the Ticket is Queued, which takes a
// positive req.MaxWait, there is no verdict yet: see Poll. A request that is admitted with a Wait
// is paused: call Resume when its turn comes.
func (l *Limiter) Acquire(req Request, now time.Duration) (t Ticket, v Verdict) {
	l.decide(acquiring, &req, &t, &v, now)
	return t, v
}

// Decide is Acquire, or Check if t is nil, without the copies that would slow a hot path. t and v must be zero.
func (l *Limiter) Decide(req *Request, t *Ticket, v *Verdict, now time.Duration) {
	p := acquiring
	if t == nil {
		p = checking
	}
	l.decide(p, req, t, v, now)
}

// Poll tries a Queued ticket again. While the ticket stays Queued, sleep until Wake signals or the
// Verdict's Wait has passed, and poll again; the same goes for the Verdict that Acquire gave.
// To give up, call Drop.
func (l *Limiter) Poll(t *Ticket, now time.Duration) (v Verdict) {
	r := t.waiter.Request(now)
	l.decide(polling, &Request{Key: r.Key, Plan: r.Plan, Cost: r.Cost, MaxWait: r.MaxWait}, t, &v, now)
	return v
}

// Tidy settles tokens handed to Spend and forgets some idle keys. Call it about once a second.
// Decisions do not depend on it; memory after a flood of keys does.
func (l *Limiter) Tidy(now time.Duration) {
	c := l.lock(now)
	l.mu.Unlock()
	if c.table != nil {
		c.table.Sweep(now)
	}
}

// lock takes mu and brings the time and the single allowance up to date.
func (l *Limiter) lock(now time.Duration) *config {
	l.mu.Lock()
	l.now = max(l.now, now)
	c := l.config.Load()
	if l.batch.OpenLocked() {
		l.settleBatchLocked(c)
	}
	return c
}

func (l *Limiter) settleBatchLocked(c *config) {
	spent := l.batch.SettleLocked()
	c.meter.Adjust(&l.single, float64(spent), l.now)
	l.counts.Requests[Admitted] += uint64(spent)
}
