package refusals

import (
	"hash/maphash"
	"sync/atomic"
	"time"

	"github.com/flyball/flyball/limiter"
)

// slots make a table 32 KiB. A key's refusal is lost once about this many other keys have been refused.
const slots = 4096

// Recent remembers one policy's latest refusal, and that of each key. The zero value is ready.
// It is safe for concurrent use, and takes no lock.
type Recent struct {
	latest atomic.Uint64
	table  atomic.Pointer[table] // made at the first refusal of a key
}

type table struct {
	seed    maphash.Seed
	entries [slots]atomic.Uint64
}

// Entry is a refusal in one word, so that it can be stored atomically. From the top it holds 32 bits of
// the key's hash, 26 of the time in seconds, 4 of the reason and 2 of the priority.
type Entry uint64

const (
	keyShift, timeShift, reasonShift = 32, 6, 2
	timeMask                         = 1<<(keyShift-timeShift) - 1
)

// Reason is why the request was refused. It is Admitted in the zero Entry, which stands for no refusal.
func (e Entry) Reason() limiter.Reason {
	return limiter.Reason(e >> reasonShift & (1<<(timeShift-reasonShift) - 1))
}

// Priority is the request's.
func (e Entry) Priority() limiter.Priority {
	return limiter.Priority(e&(1<<reasonShift-1)) + limiter.Low
}

// Age is good to a second.
func (e Entry) Age(now time.Duration) time.Duration {
	return time.Duration((uint64(now/time.Second)-uint64(e)>>timeShift)&timeMask) * time.Second
}

// Add notes a refusal.
func (r *Recent) Add(key string, priority limiter.Priority, reason limiter.Reason, now time.Duration) {
	e := uint64(now/time.Second)&timeMask<<timeShift | uint64(reason)<<reasonShift | uint64(Rank(priority))
	update(&r.latest, e)
	if key == "" {
		return
	}
	if r.table.Load() == nil {
		r.table.CompareAndSwap(nil, &table{seed: maphash.MakeSeed()})
	}
	slot, hash := r.table.Load().find(key)
	update(slot, hash<<keyShift|e)
}

// update writes at most once a second under a steady flood, so that cores need not pass the word to and fro.
func update(word *atomic.Uint64, value uint64) {
	if word.Load() != value {
		word.Store(value)
	}
}

func (t *table) find(key string) (slot *atomic.Uint64, hash uint64) {
	whole := maphash.String(t.seed, key)
	return &t.entries[whole%slots], whole >> keyShift
}

// Latest is the policy's latest refusal, of any key.
func (r *Recent) Latest() Entry { return Entry(r.latest.Load()) }

// Of is a key's latest refusal, if that is remembered.
func (r *Recent) Of(key string) Entry {
	if t := r.table.Load(); t != nil {
		slot, hash := t.find(key)
		if e := slot.Load(); e>>keyShift == hash {
			return Entry(e)
		}
	}
	return 0
}

// Priorities is how many there are.
const Priorities = int(limiter.Critical-limiter.Low) + 1

// Rank numbers the priorities from zero.
func Rank(p limiter.Priority) int {
	return int(min(max(p, limiter.Low), limiter.Critical) - limiter.Low)
}
