package batch

import (
	"sync/atomic"
	"time"

	"github.com/flyball/flyball/internal/rate"
)

const (
	// largest is enough tokens to spread one clock read and one lock so thin that more gains nothing.
	largest = 256
	// pace is how close together calls must be to get a batch. Slower ones would not notice the saving.
	pace = 2 * time.Microsecond
)

// Batch stands in front of one allowance. The zero value is ready. The methods that end in Locked
// need the lock that guards the allowance.
type Batch struct {
	tokens      atomic.Int64
	refuseUntil atomic.Int64 // before this time, the bucket is known to be empty
	refusals    atomic.Uint64

	granted int64 // tokens set aside and not yet settled
	size    int64 // of the latest batch
	offered time.Duration
}

// Spend takes a token, if there is one.
func (b *Batch) Spend() bool { return b.tokens.Load() > 0 && b.tokens.Add(-1) >= 0 }

// Refuses reports whether the allowance is known to be empty, and counts the refusal if so.
func (b *Batch) Refuses(now time.Duration) bool {
	if int64(now) >= b.refuseUntil.Load() {
		return false
	}
	b.refusals.Add(1)
	return true
}

// Refusals is how many times Refuses was true.
func (b *Batch) Refusals() uint64 { return b.refusals.Load() }

// RefuseLocked remembers a refusal, for a second at most.
func (b *Batch) RefuseLocked(wait, now time.Duration) {
	b.refuseUntil.Store(int64(now + min(wait, time.Second)))
}

// ReopenLocked forgets a refusal, after a refund or a change of rule.
func (b *Batch) ReopenLocked() { b.refuseUntil.Store(0) }

// OfferLocked follows an admission that left this much, by a token bucket or an unlimited rule.
// Batches double while calls keep up the pace.
func (b *Batch) OfferLocked(m *rate.Meter, remaining float64, now time.Duration) {
	size := int64(0)
	if now-b.offered < time.Duration(b.size+1)*pace {
		size = min(2*b.size+1, largest)
	}
	if m.TokenBucket() {
		size = min(size, int64(remaining), int64(m.Capacity()/100))
	}
	b.size, b.granted, b.offered = size, size, now
	if size > 0 {
		b.tokens.Store(size)
	}
}

// OpenLocked reports whether there is a batch to settle.
func (b *Batch) OpenLocked() bool { return b.granted > 0 }

// SettleLocked ends the batch, and returns how many of its tokens were spent.
func (b *Batch) SettleLocked() (spent int64) {
	spent, b.granted = b.granted-max(0, b.tokens.Swap(0)), 0
	return spent
}
