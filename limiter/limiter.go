package limiter

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/flyball/flyball/limiter/internal/guard"
)

// Limiter enforces one set of Params. It is safe for concurrent use. Make one with New.
type Limiter struct {
	config atomic.Pointer[config] // replaced only with mu held
	lease  lease
	swaps  sync.Mutex // serialises Swap, which converts keys after releasing mu

	// mu guards the rest. It is taken before any shard's lock.
	mu       sync.Mutex
	now      time.Duration // the latest time seen
	single   allowance     // the allowance when there are no keys
	inFlight int
	shadowed int // of those in flight
	guard    guard.Guard
	ranking  ranking
	queue    queue
	tally    tally
	latency  Histogram
	waits    Histogram
	table    *table // kept once made, so that its counts outlive a change of policy
	reported uint64 // the highest count of admissions that Stats has given
}

// config is the part of a Limiter that a swap replaces.
type config struct {
	Params
	rule       rule
	table      *table // nil when there are no keys
	exceptions map[string]*exception

	// These are set only under Sharing.
	terms      *Terms
	carryUntil time.Duration // until then, the Ledger may lack what was used before it took over
}

func (c *config) ruleFor(key string) *rule {
	if e := c.exceptions[key]; e != nil {
		return &e.rule
	}
	return &c.rule
}

// New returns a Limiter whose allowance is unused.
func New(p Params, now time.Duration) (*Limiter, error) {
	l := &Limiter{}
	l.config.Store(&config{rule: rule{kind: unlimited}})
	if err := l.Swap(p, now); err != nil {
		return nil, err
	}
	return l, nil
}

// Params returns the parameters in force. The caller must not change them.
func (l *Limiter) Params() *Params { return &l.config.Load().Params }

// Allow is Check for a request with no key that costs 1 and cannot wait.
// A caller that must read a clock to get now can first try Spend.
func (l *Limiter) Allow(now time.Duration) bool {
	if l.lease.knownRefusal(now) {
		return false
	}
	return l.allow(now)
}

func (l *Limiter) allow(now time.Duration) bool {
	if l.config.Load().table != nil {
		return l.AllowKey("", now)
	}
	var v Verdict
	c := l.lock(now)
	l.decide(c, &Request{}, false, &v)
	l.offerLease(c, &v)
	l.tally.count(c.Shadow, 1, &v)
	l.mu.Unlock()
	return !v.Refused()
}

// AllowKey is Check for a request that costs 1 and cannot wait.
func (l *Limiter) AllowKey(key string, now time.Duration) bool {
	if c := l.config.Load(); c.table != nil && c.exceptions == nil && !c.Shadow && c.Shared == nil {
		hash := c.table.hash(key)
		s, a := c.table.lock(hash, now)
		if s.rule.roomForOne > 0 && s.rule.takeOne(a, s.now) {
			s.tally.counts[Admitted]++
			s.mu.Unlock()
			return true
		}
		var v Verdict
		s.take(hash, a, Charge{Cost: 1}, &v)
		s.tally.count(false, 1, &v)
		s.mu.Unlock()
		return !v.Refused()
	}
	return !l.Check(Request{Key: key}, now).Refused()
}

// Check decides by the rate alone, for callers that cannot say when a request finishes.
// It never queues; a leaky bucket may still answer with a Wait of up to req.MaxWait.
func (l *Limiter) Check(req Request, now time.Duration) (v Verdict) {
	l.check(&req, now, &v)
	return v
}

func (l *Limiter) check(req *Request, now time.Duration, v *Verdict) {
	c := l.config.Load()
	if c.table != nil && ValidAmount(req.Cost) && c.exceptions[req.Key] == nil {
		if c.Shared != nil && c.forLedger(req) {
			l.checkShared(c, req, now, v)
			return
		}
		s := c.table.take(req, now, v)
		s.tally.count(c.Shadow, req.cost(), v)
		s.mu.Unlock()
		return
	}
	c = l.lock(now)
	l.decide(c, req, false, v)
	l.tally.count(c.Shadow, req.cost(), v)
	l.mu.Unlock()
}

// Acquire decides by the rate, the caps on requests in flight and the queue. Unless the request
// is refused, its Ticket must end in Done, Drop or Undo. If the Ticket is Queued, which takes a
// positive req.MaxWait, there is no verdict yet: see Poll.
func (l *Limiter) Acquire(req Request, now time.Duration) (t Ticket, v Verdict) {
	l.AcquireInto(&req, now, &t, &v)
	return t, v
}

// AcquireInto is Acquire without the copies, for a hot path. t and v must be zero.
func (l *Limiter) AcquireInto(req *Request, now time.Duration, t *Ticket, v *Verdict) {
	c := l.lock(now)
	depth := l.decide(c, req, true, v)
	if c.QueueSize > 0 && v.Refused() && !c.Shadow {
		t.waiter = l.enqueue(c, req, depth, v)
	}
	if t.waiter == nil {
		l.conclude(c, req, t, v)
	}
	l.mu.Unlock()
}

// Undo takes back an admission, because another limiter refused the request: the cost is
// refunded and the request is not counted. After Check, pass a zero Ticket. Do not call it
// for a Verdict that was refused or Shadowed, since those were not charged.
func (l *Limiter) Undo(t *Ticket, req Request, now time.Duration) { l.UndoSince(t, req, now, now) }

// UndoSince is Undo for a request that was charged some time ago. It refunds only what is Refundable.
func (l *Limiter) UndoSince(t *Ticket, req Request, charged, now time.Duration) {
	c := l.lock(now)
	if t.stage != ended {
		l.release(t)
	}
	if l.Refundable(req.Key, charged, l.now) {
		l.adjust(c, req.Key, -req.cost())
		l.tally.undo(req.cost())
	} else {
		l.tally.undo(0) // a fleet's count follows the cost admitted, so that stays too
	}
	l.mu.Unlock()
}

// Settle charges an admitted request its true cost, in place of req.Cost. The allowance may go
// into debt, which later requests wait out. A cost that is not a ValidAmount is ignored.
func (l *Limiter) Settle(req Request, cost float64, now time.Duration) {
	if !ValidAmount(cost) || !ValidAmount(req.Cost) {
		return
	}
	c := l.lock(now)
	l.adjust(c, req.Key, cost-req.cost())
	l.tally.extra[Admitted] += cost - req.cost()
	l.mu.Unlock()
}

// Refundable reports whether a key's charge at some time can still be given back. Once its
// window has ended, a refund would only let the next one admit more than its count.
func (l *Limiter) Refundable(key string, charged, now time.Duration) bool {
	r := l.config.Load().ruleFor(key)
	return r.window == 0 || r.windowAt(charged) == r.windowAt(now)
}

// Tidy settles tokens handed to Spend and forgets some idle keys. Call it about once a second.
// Decisions do not depend on it; memory after a flood of keys does.
func (l *Limiter) Tidy(now time.Duration) {
	c := l.lock(now)
	l.mu.Unlock()
	if c.table != nil {
		c.table.sweep(now)
	}
}

// lock takes mu and brings the time and the single allowance up to date.
func (l *Limiter) lock(now time.Duration) *config {
	l.mu.Lock()
	if now > l.now {
		l.now = now
	}
	c := l.config.Load()
	if l.lease.granted > 0 {
		l.settleLease(c)
	}
	return c
}
