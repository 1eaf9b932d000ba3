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
	// forgetEvery is how often a growing shard looks for idle keys, so it holds about that long's new ones.
	forgetEvery = time.Second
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
func NewTable(rules *Rules, maxKeys int) *Table {
	t := &Table{seed: maphash.MakeSeed()}
	t.maxKeys.Store(int64(maxKeys))
	for i := range t.shards {
		t.shards[i].rules = rules
	}
	return t
}

// hash is never zero, which marks an empty slot.
func (t *Table) hash(key string) uint64 { return maphash.String(t.seed, key) | occupied }

// lock returns the key's entry, with its shard locked and the shard's time brought up to now.
func (t *Table) lock(hash uint64, now time.Duration) (*shard, *entry) {
	s := &t.shards[hash%shards]
	s.lock(now)
	if e := s.find(hash); e != nil {
		return s, e
	}
	return s, t.addLocked(s, hash, now)
}

// addLocked returns the entry for a key that its shard lacks. It may let go of the lock meanwhile.
func (t *Table) addLocked(s *shard, hash uint64, now time.Duration) *entry {
	if t.keys.Add(1) <= t.maxKeys.Load() {
		return t.insertLocked(s, hash)
	}
	// Making room visits other shards, so it needs this one unlocked. The search then starts again.
	s.mu.Unlock()
	made := t.makeRoom(now)
	s.lock(now)
	e := s.find(hash)
	if e == nil && made {
		return t.insertLocked(s, hash)
	}
	t.keys.Add(-1)
	if e == nil {
		s.overflowed++
		e = &s.overflow
	}
	return e
}

// insertLocked adds a key that t.keys already counts.
func (t *Table) insertLocked(s *shard, hash uint64) *entry {
	if s.keys >= s.full {
		t.keys.Add(-int64(s.grow()))
	}
	s.keys++
	e := s.vacancy(hash)
	// A key that was charged to the overflow must not start afresh once there is room for it.
	*e = entry{hash&^marks | s.overflow.hash, s.overflow.allowance}
	return e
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
			taken := s.meter(e).Advance(&e.allowance, s.now)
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
	e := s.find(best.hash)
	if e == nil || s.meter(e).Advance(&e.allowance, s.now) > best.taken {
		return false // another caller got to it first
	}
	s.remove(best.hash)
	t.keys.Add(-1)
	if best.taken > 0 {
		t.evicted.Add(1)
	}
	return true
}

// Swap moves every key to new rules, one shard at a time so that no request waits for all of them.
// It must not be called again until it returns.
func (t *Table) Swap(next *Rules, maxKeys int, now time.Duration) {
	t.maxKeys.Store(int64(maxKeys))
	old := t.shards[0].rules // only Swap writes it
	same, successors := old.equal(next), make([]int, len(old.Meters))
	for i := range successors {
		successors[i] = next.successor(old, i)
	}
	for i := range t.shards {
		s := &t.shards[i]
		s.lock(now)
		if !same {
			s.convert(next, successors)
		}
		s.rules = next
		if next.Meters[0].Unlimited() && s.keys > 0 { // keys are idle, and the table may never be swept again
			t.keys.Add(-int64(s.forgetIdle()))
		}
		s.mu.Unlock()
	}
}

// Put replaces a key's allowance with one that was kept elsewhere, under another rule.
func (t *Table) Put(key string, a rate.Allowance, from *rate.Meter, now time.Duration) {
	s, e := t.lock(t.hash(key), now)
	defer s.mu.Unlock()
	e.allowance = a
	s.rules.inherit(e, e.rule(), from, s.now)
}

// Sweep forgets the idle keys of the next shard, and gives back their memory.
func (t *Table) Sweep(now time.Duration) {
	s := &t.shards[t.broom.Add(1)%shards]
	s.lock(now)
	defer s.mu.Unlock()
	if s.keys > 0 && s.live()*2 <= s.keys {
		t.keys.Add(-int64(s.forgetIdle()))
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
