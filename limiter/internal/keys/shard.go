package keys

import (
	"sync"
	"time"

	"github.com/flyball/flyball/internal/rate"
	"github.com/flyball/flyball/internal/verdict"
)

// shard is an open-addressed hash table with linear probing. mu guards every field, and every method but lock needs it.
type shard struct {
	mu      sync.Mutex
	now     time.Duration // the latest time seen
	rules   *Rules
	entries []entry
	held    uint64 // the hash of the key that is Held
	keys    int
	full    int           // the number of keys at which to grow
	keepAll time.Duration // until this time, grow forgets no key
	hand    int           // where the search for a key to forget goes on
	// overflow is shared by the keys that find every remembered key throttled.
	overflow   entry
	overflowed uint64
	// A Held may point to these in place of a key's own.
	spare    entry
	draining rate.Meter
	// These are kept here so that a keyed decision takes one lock.
	counts  verdict.Counts
	refused refusedKeys
}

type entry struct {
	hash      uint64 // zero marks an empty slot
	allowance rate.Allowance
}

// An entry keeps marks in the lowest bits of its hash, so that they take no memory. Half of those
// bits chose the shard, and are no loss.
const (
	ruleBits  = 1<<11 - 1 // the index of the rule that the allowance is kept under
	throttled = 1 << 11   // the key has been refused
	marks     = ruleBits | throttled
	occupied  = 1 << 12 // is set in every key's hash
)

func (e *entry) key() uint64 { return e.hash &^ marks }

func (e *entry) rule() int { return int(e.hash & ruleBits) }

func (e *entry) setRule(rule int) { e.hash = e.hash&^ruleBits | uint64(rule) }

func (s *shard) meter(e *entry) *rate.Meter { return &s.rules.Meters[e.rule()] }

// noteRefusal takes the key's entry, or else nil or the overflow.
func (s *shard) noteRefusal(hash uint64, e *entry) {
	s.refused.add(hash, s.now)
	if e != nil && e != &s.overflow {
		e.hash |= throttled
	}
}

// forgivable reports whether a key may be forgotten: it has never been refused, or has used no
// more than half of its allowance. Use alone cannot tell, since one request spends an allowance of one.
func (s *shard) forgivable(e *entry, taken float64) bool {
	return e.hash&throttled == 0 || taken <= s.meter(e).Capacity()/2
}

func (s *shard) lock(now time.Duration) {
	s.mu.Lock()
	if now > s.now {
		s.now = now
	}
}

// unlock is kept out of line so that Release can be inlined, and so costs nothing outside a Table.
//
//go:noinline
func (s *shard) unlock() { s.mu.Unlock() }

func (s *shard) home(hash uint64) int { return int((hash >> 32) * uint64(len(s.entries)) >> 32) }

func (s *shard) after(i int) int {
	if i+1 == len(s.entries) {
		return 0
	}
	return i + 1
}

// slot is the index of hash, or of the empty slot where it belongs. There is always one.
func (s *shard) slot(hash uint64) int {
	i := s.home(hash)
	for s.entries[i].key() != hash&^marks && s.entries[i].hash != 0 {
		i = s.after(i)
	}
	return i
}

func (s *shard) vacancy(hash uint64) *entry { return &s.entries[s.slot(hash)] }

func (s *shard) find(hash uint64) *entry {
	if s.keys == 0 {
		return nil
	}
	if e := &s.entries[s.slot(hash)]; e.hash != 0 {
		return e
	}
	return nil
}

// next moves the hand to another key. The shard must have one.
func (s *shard) next() *entry {
	s.hand = s.after(s.hand)
	for s.entries[s.hand].hash == 0 {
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

// live is how many keys are not idle.
func (s *shard) live() (n int) {
	for i := range s.entries {
		if e := &s.entries[i]; e.hash != 0 && !s.idle(e) {
			n++
		}
	}
	return n
}

func (s *shard) idle(e *entry) bool { return s.meter(e).Advance(&e.allowance, s.now) <= 0 }

// grow makes room for more keys, and returns how many idle ones it forgot. A well-behaved key is idle
// between any two of its requests, so to forget those each time would be to add them again and again.
func (s *shard) grow() (forgotten int) {
	if s.now < s.keepAll {
		s.resize()
		return 0
	}
	s.keepAll = s.now + forgetEvery
	return s.forgetIdle()
}

// forgetIdle returns how many keys it forgot, and sizes the shard for the rest.
func (s *shard) forgetIdle() (forgotten int) {
	for i := range s.entries {
		if e := &s.entries[i]; e.hash != 0 && s.idle(e) {
			e.hash = 0
			forgotten++
		}
	}
	s.keys -= forgotten
	s.resize()
	return forgotten
}

func (s *shard) resize() {
	old := s.entries
	// 1.6 slots of 24 bytes stay under 40 bytes a key. The extra lets small tables grow in few steps.
	s.entries = make([]entry, s.keys*8/5+min(2*s.keys, 256)+32)
	s.full, s.hand = len(s.entries)*25/32, 0 // a large table has then gained a quarter
	for i := range old {
		if old[i].hash != 0 {
			*s.vacancy(old[i].key()) = old[i]
		}
	}
}
