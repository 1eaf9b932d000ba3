package keys

import (
	"slices"
	"time"

	"github.com/flyball/flyball/internal/rate"
)

// MostRules is how many Rules an entry has room to tell apart.
const MostRules = ruleBits + 1

// Rules are those that a Table's keys can be under: the policy's own, then its plans, and then any
// that are for single keys. A rule is known by its index. They never change once a Table has them.
type Rules struct {
	Meters []rate.Meter
	// Names say which rule is which from one Swap to the next.
	Names []string
	Plans int
}

func (r *Rules) equal(other *Rules) bool {
	return slices.Equal(r.Names, other.Names) && slices.EqualFunc(r.Meters, other.Meters, rate.Meter.Equal)
}

// successor is the index in r of one of old's rules, or that of the policy's own if it is gone.
func (r *Rules) successor(old *Rules, rule int) int {
	return max(0, slices.Index(r.Names, old.Names[rule]))
}

// inherit puts an entry under a rule, from one that is going out of use. It keeps the count if any
// plan can hold it, and otherwise leaves the key with nothing, but in no debt.
func (r *Rules) inherit(e *entry, rule int, from *rate.Meter, now time.Duration) {
	if to := &r.Meters[rule]; !to.Metered() || !to.Adopt(&e.allowance, from, now) {
		rule = r.roomiest()
		r.Meters[rule].Inherit(&e.allowance, from, now)
	}
	e.setRule(rule)
}

func (r *Rules) roomiest() (best int) {
	for i := range 1 + r.Plans {
		if m := &r.Meters[i]; m.Metered() && (!r.Meters[best].Metered() || m.Capacity() > r.Meters[best].Capacity()) {
			best = i
		}
	}
	return best
}

// convert moves the shard's keys to the next rules.
func (s *shard) convert(next *Rules, successors []int) {
	one := func(e *entry) {
		from, rule := s.meter(e), successors[e.rule()]
		switch to := &next.Meters[rule]; {
		case to.Equal(*from):
			e.setRule(rule)
		case e.rule() == 0 && next.Plans == 0: // an edit of the only rule
			to.ConvertKey(&e.allowance, from, s.now)
		default:
			next.inherit(e, rule, from, s.now)
		}
	}
	one(&s.overflow)
	for i := range s.entries {
		if e := &s.entries[i]; e.hash != 0 {
			one(e)
		}
	}
}

// switchRule is Hold for an entry that was last charged under another rule.
func (s *shard) switchRule(e *entry, rule int) Held {
	from, to := s.meter(e), &s.rules.Meters[rule]
	switch {
	case !to.Metered(): // it counts nothing, so the key's count stays as it is
		s.spare = entry{}
		e = &s.spare
	case to.Adopt(&e.allowance, from, s.now):
		e.setRule(rule)
	default:
		s.draining = to.DrainingAs(from)
		to = &s.draining
	}
	return Held{to, &e.allowance, s.now, s}
}
