package limiter

import (
	"math"
	"time"
)

// rule is a Rule with what each decision needs worked out once.
type rule struct {
	kind     kind
	capacity float64
	maxCost  float64
	perNano  float64 // units earned in a nanosecond
	interval float64 // nanoseconds to earn a unit
	window   time.Duration
	skew     time.Duration // of a window
	// roomForOne is for takeOne, which serves only the rules where it is positive.
	roomForOne float64
}

type kind uint8

const (
	tokens kind = iota
	leaky
	fixed
	sliding
	unlimited
)

// slop forgives rounding, so that a third of a second at 3/s earns a whole token.
const slop = 1e-9

func compile(r Rule) rule {
	if r.Unlimited {
		return rule{kind: unlimited}
	}
	c := rule{capacity: r.Capacity(), perNano: r.Rate / 1e9, interval: 1e9 / r.Rate}
	c.maxCost = max(c.capacity, r.MaxCost)
	switch r.Algorithm {
	case LeakyBucket:
		c.kind = leaky
	case FixedWindow:
		c.kind, c.window = fixed, r.Window
	case SlidingWindow:
		c.kind, c.window = sliding, r.Window
	}
	if c.perNano > 0 && c.maxCost >= 1 {
		c.roomForOne = c.room(Charge{Cost: 1}) + slop
	}
	return c
}

// compileSkewed is compile for windows that follow a clock which is this far ahead.
func compileSkewed(r Rule, skew time.Duration) rule {
	c := compile(r)
	if c.window != 0 {
		c.skew = skew
	}
	return c
}

// allowance is the state of one bucket or window. The zero value is unused under every rule,
// which is why a key that has gone quiet can be forgotten. It is kept to 16 bytes because
// there is one for each key.
type allowance struct {
	// used is what a bucket owes, or the count in the current window.
	used float64
	// mark is the time at which a bucket owed that. For a window it holds the window's number
	// in the low half and the count of the window before, as a float32, in the high half.
	mark uint64
}

func windowMark(number uint32, before float64) uint64 {
	return uint64(math.Float32bits(float32(before)))<<32 | uint64(number)
}

func (a *allowance) before() float64 { return float64(math.Float32frombits(uint32(a.mark >> 32))) }

// advance brings a up to now and returns how much of the capacity is taken.
// Callers never pass a time earlier than the one before.
func (r *rule) advance(a *allowance, now time.Duration) float64 {
	if r.window != 0 {
		return r.advanceWindow(a, now)
	}
	if a.used -= float64(max(0, now-time.Duration(a.mark))) * r.perNano; a.used < 0 {
		a.used = 0
	}
	a.mark = uint64(now)
	return a.used
}

func (r *rule) advanceWindow(a *allowance, now time.Duration) float64 {
	number := r.windowAt(now)
	switch passed := number - uint32(a.mark); {
	case passed == 1 && r.kind == sliding:
		*a = allowance{mark: windowMark(number, a.used)}
	case passed != 0:
		*a = allowance{mark: uint64(number)}
	}
	return a.used + a.before()*float64(r.windowLeft(now))/float64(r.window)
}

// windowAt numbers the window that holds a time.
func (r *rule) windowAt(now time.Duration) uint32 { return uint32((now + r.skew) / r.window) }

func (r *rule) windowLeft(now time.Duration) time.Duration { return r.window - (now+r.skew)%r.window }

// room is the most that may already be taken for a charge to be admitted.
func (r *rule) room(c Charge) float64 {
	room := r.capacity - c.Reserve - c.Cost
	if room < 0 {
		return 0
	}
	if r.kind == leaky {
		return min(room, float64(c.MaxWait)*r.perNano)
	}
	return room
}

// takeOne is take for a cost of 1 that cannot wait, without the work of explaining the verdict.
func (r *rule) takeOne(a *allowance, now time.Duration) bool {
	if r.advance(a, now) > r.roomForOne {
		return false
	}
	a.used++
	return true
}

// take charges a if the rule allows it, and fills in v.
func (r *rule) take(a *allowance, c Charge, now time.Duration, v *Verdict) {
	if r.kind == unlimited {
		v.Remaining = math.Inf(1)
		return
	}
	taken := r.advance(a, now)
	room := r.room(c)
	switch {
	case r.perNano == 0:
		v.Reason, v.Wait = OverRate, Forever
		return
	case c.Cost > r.maxCost:
		v.Reason, v.Wait = BadCost, Forever
	case taken > room+slop:
		v.Reason, v.Wait = OverRate, r.until(a, room, now)
	default:
		if r.kind == leaky {
			v.Wait = nanos(taken * r.interval)
		}
		a.used += c.Cost
		taken += c.Cost
	}
	if taken < r.capacity {
		v.Remaining = r.capacity - taken + slop
	}
	v.Reset = r.until(a, 0, now)
}

// until is the time until no more than level is taken from a, which is up to date.
func (r *rule) until(a *allowance, level float64, now time.Duration) time.Duration {
	if r.window == 0 {
		return nanos((a.used - level) * r.interval)
	}
	left, window := r.windowLeft(now), float64(r.window)
	switch {
	case r.kind == fixed:
		return left
	case a.used > level: // this window's count must fade too
		return left + nanos(window*(1-level/float64(float32(a.used))))
	case a.before() == 0:
		return 0
	}
	return nanos(float64(left) - window*(level-a.used)/a.before())
}

// adjust adds to a, or takes back, a cost that was not known when the request was admitted.
func (r *rule) adjust(a *allowance, delta float64, now time.Duration) {
	if r.kind != unlimited {
		r.advance(a, now)
		a.used = min(max(a.used+delta, 0), 2*MaxAmount)
	}
}

// convert restates a, kept under the rule from, under r. Time so far is credited at the old rate,
// and nothing is handed out: a window keeps its count, and otherwise what was left stays left.
func (r *rule) convert(a *allowance, from *rule, now time.Duration) {
	if r.kind == unlimited || from.kind == unlimited {
		*a = allowance{}
		return
	}
	taken := from.advance(a, now)
	switch {
	case r.window != 0 && r.window == from.window:
		if r.kind == fixed {
			*a = allowance{used: taken, mark: uint64(uint32(a.mark))}
		}
		if r.skew < from.skew { // a clock that is set back must not start a count afresh
			a.mark = windowMark(r.windowAt(now), a.before())
		}
		return
	case from.capacity == 0 && taken == 0:
	case r.kind == leaky && (from.kind == leaky || taken == 0):
		// What a leaky bucket holds is its queue, and a larger burst does not lengthen that.
	case r.window != 0 && taken == 0:
		// An unused allowance must not sit out the rest of a long window.
	default:
		taken = max(0, r.capacity-(from.capacity-taken))
	}
	*a = allowance{used: taken, mark: uint64(now)}
	if r.window != 0 {
		a.mark = uint64(r.windowAt(now))
	}
}

// nanos rounds up to a Duration, from zero to Forever.
func nanos(ns float64) time.Duration {
	switch {
	case ns >= float64(Forever/2):
		return Forever
	case ns > 0:
		return time.Duration(math.Ceil(ns))
	}
	return 0
}
