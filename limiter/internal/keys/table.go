package keys

import (
	"hash/maphash"
	"sync/atomic"
	"time"

	"github.com/flyball/flyball/internal/rate"
	"github.com/flyball/flyball/internal/verdict"
)

const (
	// shards is how many locks there are, so that the cores of a large machine seldom meet at one.
	shards = 64
	// evictionSample keys are compared to choose one to forget. More would choose better and cost more.
	evictionSample = 16
)

// Table holds an allowance for each key. It is safe for concurrent use.
type Table struct {
	seed    maphash.Seed
	maxKeys atomic.Int64
	keys    atomic.Int64
	hand    atomic.Uint32 // the shard that is next asked for room
	broom   atomic.Uint32 // the shard that is next swept
	evicted atomic.Uint64
	shards  [shards]shard
}

// NewTable returns an empty Table that remembers up to maxKeys.
func NewTable(m *rate.Meter, maxKeys int) *Table {
	t := &Table{seed: maphash.MakeSeed()}
	t.maxKeys.Store(int64(maxKeys))
	for i := range t.shards {
		t.shards[i].meter = m
	}
	return t
}

// hash is never zero, which marks an empty slot.
func (t *Table) hash(key string) uint64 { return maphash.String(t.seed, key)&^throttled | 1<<8 }

// lock returns the key's allowance, with its shard locked and the shard's time brought up to now.
func (t *Table) lock(hash uint64, now time.Duration) (*shard, *rate.Allowance) {
	s := &t.shards[hash%shards]
	s.lock(now)
	if a := s.find(hash); a != nil {
		return s, a
	}
	if t.keys.Add(1) <= t.maxKeys.Load() {
		return s, t.insertLocked(s, hash)
	}
	// Making room visits other shards, so it needs this one unlocked. The search then starts again.
	s.mu.Unlock()
	made := t.makeRoom(now)
	s.lock(now)
	a := s.find(hash)
	if a == nil && made {
		return s, t.insertLocked(s, hash)
	}
	t.keys.Add(-1)
	if a == nil {
		s.overflowed++
		a = &s.overflow
	}
	return s, a
}

// insertLocked adds a key that t.keys already counts.
func (t *Table) insertLocked(s *shard, hash uint64) *rate.Allowance {
	if s.keys >= s.full {
		t.keys.Add(-int64(s.rebuild()))
	}
	s.keys++
	e := s.vacancy(hash)
	// A key that was charged to the overflow must not start afresh once there is room for it.
	*e = entry{hash, s.overflow}
	return &e.allowance
}

// makeRoom forgets the least used of a sample of keys, unless all of them are throttled.
func (t *Table) makeRoom(now time.Duration) bool {
	var best struct {
		shard *shard
		hash  uint64
		taken float64
	}
	for visits, sampled := 0, 0; visits < shards && sampled < evictionSample; visits++ {
		s := &t.shards[t.hand.Add(1)%shards]
		s.lock(now)
		for n := min(s.keys, evictionSample); n > 0; n, sampled = n-1, sampled+1 {
			e := s.next()
			taken := s.meter.Advance(&e.allowance, s.now)
			if s.forgivable(e, taken) && (best.shard == nil || taken < best.taken) {
				best.shard, best.hash, best.taken = s, e.key(), taken
			}
		}
		s.mu.Unlock()
		if best.shard != nil && best.taken == 0 {
			break
		}
	}
	if best.shard == nil {
		return false
	}
	s := best.shard
	s.lock(now)
	defer s.mu.Unlock()
	a := s.find(best.hash)
	if a == nil || s.meter.Advance(a, s.now) > best.taken {
		return false // another caller got to it first
	}
	s.remove(best.hash)
	t.keys.Add(-1)
	if best.taken > 0 {
		t.evicted.Add(1)
	}
	return true
}

// Swap moves every key to a new rule, one shard at a time so that no request waits for all of them.
func (t *Table) Swap(to *rate.Meter, maxKeys int, now time.Duration) {
	t.maxKeys.Store(int64(maxKeys))
	for i := range t.shards {
		s := &t.shards[i]
		s.lock(now)
		if *s.meter != *to {
			to.ConvertKey(&s.overflow, s.meter, s.now)
			for j := range s.entries {
				if e := &s.entries[j]; e.hash != 0 {
					to.ConvertKey(&e.allowance, s.meter, s.now)
				}
			}
			s.meter = to
		}
		if to.Unlimited() && s.keys > 0 { // every key is idle, and the table may never be swept again
			t.keys.Add(-int64(s.rebuild()))
		}
		s.mu.Unlock()
	}
}

// CopyOut returns what a key has used, restated under another rule.
func (t *Table) CopyOut(key string, to *rate.Meter, now time.Duration) (used rate.Allowance) {
	hash := t.hash(key)
	s := &t.shards[hash%shards]
	s.mu.Lock()
	defer s.mu.Unlock()
	if a := s.find(hash); a != nil {
		used = *a
		to.ConvertKey(&used, s.meter, max(now, s.now))
	}
	return used
}

// Sweep forgets the idle keys of the next shard, and gives back their memory.
func (t *Table) Sweep(now time.Duration) {
	s := &t.shards[t.broom.Add(1)%shards]
	s.lock(now)
	defer s.mu.Unlock()
	if s.keys > 0 && s.live()*2 <= s.keys {
		t.keys.Add(-int64(s.rebuild()))
	}
}

// Stats is how a Table stands. The limiter's Stats explains the fields.
type Stats struct {
	Counts              verdict.Counts
	Keys                int
	Evicted, Overflowed uint64
	RefusedKeys         float64
}

// Stats adds up the shards, one at a time.
func (t *Table) Stats(now time.Duration) (total Stats) {
	var refused estimator
	for i := range t.shards {
		s := &t.shards[i]
		s.lock(now)
		total.Counts.Add(&s.counts)
		refused.add(&s.refused, s.now)
		total.Keys += s.keys
		total.Overflowed += s.overflowed
		s.mu.Unlock()
	}
	total.Evicted, total.RefusedKeys = t.evicted.Load(), refused.distinct()
	return total
}
