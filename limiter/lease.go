package limiter

import (
	"sync/atomic"
	"time"
)

const (
	// maxLease tokens spread one clock read and one lock so thin that more gains nothing.
	maxLease = 256
	// A lease is offered only to callers this close together; slower ones would not notice the saving.
	leasePace = 2 * time.Microsecond
)

// lease lets a hot token bucket answer without its lock, and admit without the time.
//
// Tokens known to be in the bucket are set aside as credit. They are charged when the lock is next
// taken, which is never before they were spent, so a lease cannot admit too much. Charging late can
// cost a caller that pauses the tokens of one lease, which is at most 1% of the burst.
type lease struct {
	credit      atomic.Int64
	refuseUntil atomic.Int64 // before this time, the bucket is known to be empty
	refusals    atomic.Uint64

	// The Limiter's mu guards these.
	granted int64 // credit not yet settled
	size    int64 // of the latest grant
	offered time.Duration
}

// Spend admits a request as Allow would, if that can be done without knowing the time.
// False is not a refusal: go on to call Allow.
func (l *Limiter) Spend() bool {
	return l.lease.credit.Load() > 0 && l.lease.credit.Add(-1) >= 0
}

func (s *lease) knownRefusal(now time.Duration) bool {
	if int64(now) >= s.refuseUntil.Load() {
		return false
	}
	s.refusals.Add(1)
	return true
}

// offerLease follows a decision on the single allowance.
func (l *Limiter) offerLease(c *config, v *Verdict) {
	s := &l.lease
	switch {
	case c.table != nil || c.Shared != nil || l.ranking.on || l.queue.length > 0:
	case v.Refused():
		if !c.Shadow {
			s.refuseUntil.Store(int64(l.now + min(v.Wait, time.Second)))
		}
	case c.rule.kind == tokens || c.rule.kind == unlimited:
		size := int64(0)
		if l.now-s.offered < time.Duration(s.size+1)*leasePace {
			size = min(2*s.size+1, maxLease)
		}
		if c.rule.kind == tokens {
			size = min(size, int64(v.Remaining), int64(c.rule.capacity/100))
		}
		s.size, s.granted, s.offered = size, size, l.now
		if size > 0 {
			s.credit.Store(size)
		}
	}
}

func (l *Limiter) settleLease(c *config) {
	spent := l.lease.granted - max(0, l.lease.credit.Swap(0))
	l.lease.granted = 0
	c.rule.adjust(&l.single, float64(spent), l.now)
	l.tally.counts[Admitted] += uint64(spent)
}
