package limiter

import (
	"hash/maphash"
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

func newTable(r *rule, maxKeys int) *table {
	t := &table{seed: maphash.MakeSeed()}
	t.maxKeys.Store(int64(maxKeys))
	for i := range t.shards {
		t.shards[i].rule = r
	}
	return t
}

func (t *table) hash(key string) uint64 { return maphash.String(t.seed, key)&^throttled | 1<<8 }

// take charges the request's key. It returns the key's shard, still locked.
func (t *table) take(req *Request, now time.Duration, v *Verdict) *shard {
	hash := t.hash(req.Key)
	s, a := t.lock(hash, now)
	s.take(hash, a, Charge{Cost: req.cost(), MaxWait: req.MaxWait}, v)
	return s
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
		if to.kind == unlimited && s.keys > 0 { // every key is idle, and the table may never be swept again
			t.keys.Add(-int64(s.rebuild()))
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
