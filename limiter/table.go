package limiter

import (
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"
)

const (
	shards = 64
	// evictionSample keys are compared to choose one to forget. More would choose better and cost more.
	evictionSample = 16
)

// table holds an allowance for each key. Keys are kept only as 64-bit hashes under a random
// seed: that fixes the size of an entry, keeps secrets out of memory, and stops a client from
// choosing keys that collide.
type table struct {
	seed    maphash.Seed
	maxKeys atomic.Int64
	keys    atomic.Int64
	hand    atomic.Uint32 // the shard that is next asked for room
	broom   atomic.Uint32 // the shard that is next swept
	evicted atomic.Uint64
	shards  [shards]shard
}

// shard is an open-addressed hash table with linear probing. mu guards every field.
type shard struct {
	mu      sync.Mutex
	now     time.Duration // the latest time seen
	rule    *rule
	entries []entry
	keys    int
	full    int // the number of keys at which to rebuild
	hand    int // where the search for a key to forget goes on
	// overflow is shared by the keys that find every remembered key throttled.
	overflow   allowance
	overflowed uint64
	// These are kept here so that a keyed decision takes one lock.
	tally   tally
	refused refusedKeys
}

type entry struct {
	hash uint64 // zero marks an empty slot
	allowance
}

func newTable(r *rule, maxKeys int) *table {
	t := &table{seed: maphash.MakeSeed()}
	t.maxKeys.Store(int64(maxKeys))
	for i := range t.shards {
		t.shards[i].rule = r
	}
	return t
}

func (t *table) hash(key string) uint64 { return maphash.String(t.seed, key) | 1<<8 }

// take charges the request's key. It returns the key's shard, still locked.
func (t *table) take(req *Request, now time.Duration, v *Verdict) *shard {
	hash := t.hash(req.Key)
	s, a := t.lock(hash, now)
	s.take(hash, a, Charge{Cost: req.cost(), MaxWait: req.MaxWait}, v)
	return s
}

func (s *shard) take(hash uint64, a *allowance, c Charge, v *Verdict) {
	if s.rule.take(a, c, s.now, v); v.Refused() {
		s.refused.add(hash, s.now)
	}
}

// lock returns the key's allowance, with its shard locked and the shard's time brought up to now.
func (t *table) lock(hash uint64, now time.Duration) (*shard, *allowance) {
	s := &t.shards[hash%shards]
	s.lock(now)
	if a := s.find(hash); a != nil {
		return s, a
	}
	return s, t.add(s, hash, now)
}

func (t *table) add(s *shard, hash uint64, now time.Duration) *allowance {
	if t.keys.Add(1) > t.maxKeys.Load() {
		s.mu.Unlock()
		made := t.makeRoom(now)
		s.lock(now)
		if a := s.find(hash); a != nil {
			t.keys.Add(-1)
			return a
		}
		if !made {
			t.keys.Add(-1)
			s.overflowed++
			return &s.overflow
		}
	}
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
func (t *table) makeRoom(now time.Duration) bool {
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
			taken := s.rule.advance(&e.allowance, s.now)
			if s.forgivable(taken) && (best.shard == nil || taken < best.taken) {
				best.shard, best.hash, best.taken = s, e.hash, taken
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
	if a == nil || s.rule.advance(a, s.now) > best.taken {
		return false // another caller got to it first
	}
	s.remove(best.hash)
	t.keys.Add(-1)
	if best.taken > 0 {
		t.evicted.Add(1)
	}
	return true
}

// forgivable reports whether a key may be forgotten: it has used no more than half of its allowance.
func (s *shard) forgivable(taken float64) bool { return taken <= s.rule.capacity/2 }

// swap moves every key to a new rule, one shard at a time so that no request waits for all of them.
func (t *table) swap(to *rule, maxKeys int, now time.Duration) {
	t.maxKeys.Store(int64(maxKeys))
	for i := range t.shards {
		s := &t.shards[i]
		s.lock(now)
		if *s.rule != *to {
			to.convertKey(&s.overflow, s.rule, s.now)
			for j := range s.entries {
				if e := &s.entries[j]; e.hash != 0 {
					to.convertKey(&e.allowance, s.rule, s.now)
				}
			}
			s.rule = to
		}
		s.mu.Unlock()
	}
}

// copyOut returns what a key has used, restated under another rule.
func (t *table) copyOut(key string, to *rule, now time.Duration) (used allowance) {
	hash := t.hash(key)
	s := &t.shards[hash%shards]
	s.mu.Lock()
	defer s.mu.Unlock()
	if a := s.find(hash); a != nil {
		used = *a
		to.convertKey(&used, s.rule, max(now, s.now))
	}
	return used
}

// sweep forgets the idle keys of the next shard, and gives back their memory.
func (t *table) sweep(now time.Duration) {
	s := &t.shards[t.broom.Add(1)%shards]
	s.lock(now)
	defer s.mu.Unlock()
	if s.keys > 0 && s.live()*2 <= s.keys {
		t.keys.Add(-int64(s.rebuild()))
	}
}

func (s *shard) lock(now time.Duration) {
	s.mu.Lock()
	if now > s.now {
		s.now = now
	}
}

func (s *shard) home(hash uint64) int { return int((hash >> 32) * uint64(len(s.entries)) >> 32) }

func (s *shard) after(i int) int {
	if i++; i == len(s.entries) {
		return 0
	}
	return i
}

// slot is the index of hash, or of the empty slot where it belongs. There is always one.
func (s *shard) slot(hash uint64) int {
	i := s.home(hash)
	for s.entries[i].hash != hash && s.entries[i].hash != 0 {
		i = s.after(i)
	}
	return i
}

func (s *shard) vacancy(hash uint64) *entry { return &s.entries[s.slot(hash)] }

func (s *shard) find(hash uint64) *allowance {
	if s.keys == 0 {
		return nil
	}
	if e := &s.entries[s.slot(hash)]; e.hash != 0 {
		return &e.allowance
	}
	return nil
}

// next moves the hand to another key. The shard must have one.
func (s *shard) next() *entry {
	for s.hand = s.after(s.hand); s.entries[s.hand].hash == 0; {
		s.hand = s.after(s.hand)
	}
	return &s.entries[s.hand]
}

// remove deletes a key and closes the gap, so that probing needs no tombstones.
func (s *shard) remove(hash uint64) {
	gap, n := s.slot(hash), len(s.entries)
	for i := s.after(gap); s.entries[i].hash != 0; i = s.after(i) {
		if (i-s.home(s.entries[i].hash)+n)%n >= (i-gap+n)%n {
			s.entries[gap], gap = s.entries[i], i
		}
	}
	s.entries[gap] = entry{}
	s.keys--
}

func (s *shard) inUse(e *entry) bool { return e.hash != 0 && s.rule.advance(&e.allowance, s.now) > 0 }

func (s *shard) live() (n int) {
	for i := range s.entries {
		if s.inUse(&s.entries[i]) {
			n++
		}
	}
	return n
}

// rebuild sizes the shard for the keys in use, and returns how many idle ones it forgot.
func (s *shard) rebuild() (forgotten int) {
	old, live := s.entries, s.live()
	// 1.6 slots of 24 bytes stay under 40 bytes a key. The extra keeps small tables sparse and fast.
	s.entries = make([]entry, live*8/5+min(4*live, 512)+16)
	s.full = live*5/4 + 4
	for i := range old {
		if s.inUse(&old[i]) {
			*s.vacancy(old[i].hash) = old[i]
		}
	}
	forgotten, s.keys, s.hand = s.keys-live, live, 0
	return forgotten
}
