package keys

import (
	"cmp"
	"time"

	"github.com/flyball/flyball/internal/rate"
	"github.com/flyball/flyball/internal/verdict"
)

// Held is an allowance that the caller alone may use until Release. Table.Hold gives one. For an
// allowance outside any Table, under a lock of the caller's, set the exported fields instead.
// It is four words, the most that the compiler keeps in registers.
type Held struct {
	Meter     *rate.Meter
	Allowance *rate.Allowance
	// Now is no earlier than any time at which the allowance was used before.
	Now time.Duration

	shard *shard // nil outside a Table
}

// Hold returns a key's allowance under one of the rules, and locks its shard.
func (t *Table) Hold(key string, rules *Rules, rule int, now time.Duration) Held {
	hash := t.hash(key)
	s, e := t.lock(hash, now)
	s.held = hash
	if rules != s.rules { // a Swap is under way
		rule = s.rules.successor(rules, rule)
	}
	if e.rule() != rule {
		return s.switchRule(e, rule)
	}
	return Held{&s.rules.Meters[rule], &e.allowance, s.now, s}
}

// Copy returns a key's allowance, with the rule that it is under. It adds no key.
func (t *Table) Copy(key string, now time.Duration) Held {
	hash := t.hash(key)
	s := &t.shards[hash%shards]
	s.lock(now)
	defer s.mu.Unlock()
	e := cmp.Or(s.find(hash), &entry{})
	return Held{Meter: s.meter(e), Allowance: new(e.allowance), Now: s.now}
}

// Release ends the caller's use of the allowance.
func (h Held) Release() {
	if h.shard != nil {
		h.shard.unlock()
	}
}

// NoteRefusal marks the key as throttled, which keeps it from being forgotten.
func (h Held) NoteRefusal() {
	if h.shard != nil {
		h.shard.noteRefusal(h.shard.held, h.shard.find(h.shard.held))
	}
}

// Counts are those that the key's lock guards. h must have come from a Table.
func (h Held) Counts() *verdict.Counts { return &h.shard.counts }

// Overflowed reports whether the Table had no room for the key, so that other keys share the allowance.
func (h Held) Overflowed() bool { return h.shard != nil && h.Allowance == &h.shard.overflow.allowance }

// DiscountOverflow leaves an Overflowed request out of Stats, because it was charged elsewhere.
func (h Held) DiscountOverflow() { h.shard.overflowed-- }

// Allow is Hold, Take, Count and Release in one call, for a cost of 1 that cannot wait, and a key
// that has only one rule to be under.
// It saves working out the rest of the verdict.
func (t *Table) Allow(key string, now time.Duration) bool {
	hash := t.hash(key)
	s, e := t.lock(hash, now)
	reason := s.meter(e).TakeOne(&e.allowance, s.now)
	if reason != verdict.Admitted {
		s.noteRefusal(hash, e)
	}
	s.counts.Requests[reason]++
	s.mu.Unlock()
	return reason == verdict.Admitted
}
