package rate

import (
	"math"
	"time"

	"github.com/flyball/flyball/internal/verdict"
)

// Meter is a Rule with what each decision needs worked out once. It never changes.
type Meter struct {
	kind     kind
	capacity float64
	maxCost  float64
	rate     float64 // units earned in a second
	perNano  float64 // units earned in a nanosecond
	interval float64 // nanoseconds to earn a unit
	window   time.Duration
	skew     time.Duration // of a window
	calendar *calendar     // nil if all windows are as long
	// roomForOne is for TakeOne. It is zero if the verdict on a cost of 1 does not depend on what is used.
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

// NewMeter takes a valid Rule. Its windows follow a clock that is skew ahead of the times it is given.
func NewMeter(r Rule, skew time.Duration) Meter {
	if r.Unlimited {
		return Meter{kind: unlimited}
	}
	c := Meter{capacity: r.Capacity(), rate: r.Rate, perNano: r.Rate / 1e9, interval: 1e9 / r.Rate}
	c.maxCost = max(c.capacity, r.MaxCost)
	switch r.Algorithm {
	case LeakyBucket:
		c.kind = leaky
	case FixedWindow:
		c.kind, c.window, c.skew = fixed, r.Window, skew
	case SlidingWindow:
		c.kind, c.window, c.skew = sliding, r.Window, skew
	}
	if r.Calendar() {
		c.calendar = newCalendar(&r)
	}
	if c.perNano > 0 && c.maxCost >= 1 {
		c.roomForOne = c.Room(Charge{Cost: 1}) + slop
	}
	return c
}

// Equal reports whether two Meters are for the same rule.
func (m Meter) Equal(other Meter) bool {
	same := m.calendar.equal(other.calendar)
	m.calendar, other.calendar = nil, nil
	return same && m == other
}

// Charge is what a request asks of an allowance.
type Charge struct {
	Cost float64
	// Reserve is the part of the capacity that must be left for requests that outrank this one.
	Reserve float64
	// MaxWait is how long the request can wait for its turn in a leaky bucket.
	MaxWait time.Duration
}

// Capacity is the most that an unused allowance holds.
func (m *Meter) Capacity() float64 { return m.capacity }

// Rate is the Rule's.
func (m *Meter) Rate() float64 { return m.rate }

// Interval is the time to earn a cost of 1, in nanoseconds.
func (m *Meter) Interval() float64 { return m.interval }

// Unlimited reports whether the rule admits everything.
func (m *Meter) Unlimited() bool { return m.kind == unlimited }

// Metered reports whether verdicts depend on what has been used: the rule neither admits nor refuses everything.
func (m *Meter) Metered() bool { return m.perNano > 0 }

// Weighs reports whether the verdict on this cost depends on what has been used.
func (m *Meter) Weighs(cost float64) bool { return m.Metered() && cost <= m.maxCost }

// TokenBucket reports whether the rule is one.
func (m *Meter) TokenBucket() bool { return m.kind == tokens }

// Fixed reports whether the rule is a fixed window.
func (m *Meter) Fixed() bool { return m.kind == fixed }

// Sliding reports whether the rule is a sliding window.
func (m *Meter) Sliding() bool { return m.kind == sliding }

// Window is how much is left of the window that holds now, and its length. A bucket has neither.
func (m *Meter) Window(now time.Duration) (left, length time.Duration) {
	if m.window == 0 {
		return 0, 0
	}
	if m.calendar != nil {
		p := m.calendar.at(now + m.skew)
		return p.end - now - m.skew, p.end - p.start
	}
	return m.windowLeft(now), m.window
}

// SameWindow reports whether no window ends between two times.
func (m *Meter) SameWindow(a, b time.Duration) bool {
	return m.window == 0 || m.windowAt(a) == m.windowAt(b)
}

// WindowsBetween is how many windows end after one time and by a later one.
func (m *Meter) WindowsBetween(from, to time.Duration) int {
	return int(int32(m.windowAt(to) - m.windowAt(from)))
}

// Lasts is how long an allowance that is used up now takes to be whole again.
func (m *Meter) Lasts(now time.Duration) time.Duration {
	if !m.Metered() {
		return 0
	}
	return min(m.until(&Allowance{used: m.capacity}, 0, now), verdict.Forever/4) // so that a time can be added
}

// Allowance is the state of one bucket or window. The zero value is unused under every rule,
// which is why a key that has gone quiet can be forgotten. It is kept to 16 bytes because
// there is one for each key.
type Allowance struct {
	// used is what a bucket owes, or the count in the current window.
	used float64
	// mark is the time at which a bucket owed that. For a window it holds the window's number
	// in the low half and the count of the window before, as a float32, in the high half.
	mark uint64
}

func windowMark(number uint32, before float64) uint64 {
	return uint64(math.Float32bits(float32(before)))<<32 | uint64(number)
}

func (a *Allowance) before() float64 { return float64(math.Float32frombits(uint32(a.mark >> 32))) }

// Advance brings a up to now and returns how much of the capacity is taken.
func (m *Meter) Advance(a *Allowance, now time.Duration) float64 {
	if m.window != 0 {
		return m.advanceWindow(a, now)
	}
	return m.advanceBucket(a, now)
}

func (m *Meter) advanceBucket(a *Allowance, now time.Duration) float64 {
	used := a.used - float64(max(0, now-time.Duration(a.mark)))*m.perNano
	if used < 0 {
		used = 0
	}
	a.used, a.mark = used, uint64(now)
	return used
}

func (m *Meter) advanceWindow(a *Allowance, now time.Duration) float64 {
	number := m.windowAt(now)
	switch passed := number - uint32(a.mark); {
	case passed == 1 && m.kind == sliding:
		*a = Allowance{mark: windowMark(number, a.used)}
	case passed != 0:
		*a = Allowance{mark: uint64(number)}
	}
	if a.before() == 0 { // as it always is for a fixed window, which so saves a division
		return a.used
	}
	return a.used + a.before()*float64(m.windowLeft(now))/float64(m.window)
}

// Before is a sliding window's count for the window before the one that holds now.
func (m *Meter) Before(a *Allowance, now time.Duration) float64 {
	m.Advance(a, now)
	return a.before()
}

// windowAt numbers the window that holds a time.
func (m *Meter) windowAt(now time.Duration) uint32 {
	if m.calendar != nil {
		return m.calendar.at(now + m.skew).number
	}
	return uint32((now + m.skew) / m.window)
}

func (m *Meter) windowLeft(now time.Duration) time.Duration {
	if m.calendar != nil {
		return m.calendar.at(now+m.skew).end - now - m.skew
	}
	return m.window - (now+m.skew)%m.window
}

// Room is the most that may already be taken for a charge to be admitted.
func (m *Meter) Room(c Charge) float64 {
	room := m.capacity - c.Reserve - c.Cost
	if room < 0 {
		return 0
	}
	if m.kind == leaky {
		return min(room, float64(c.MaxWait)*m.perNano)
	}
	return room
}

// TakeOne is Take for a cost of 1 that cannot wait, without the work of explaining the verdict.
func (m *Meter) TakeOne(a *Allowance, now time.Duration) verdict.Reason {
	var taken float64
	switch {
	case m.roomForOne == 0:
		var v verdict.Verdict
		m.Take(a, Charge{Cost: 1}, now, &v)
		return v.Reason
	case m.window == 0: // as in Take, this saves a call
		taken = m.advanceBucket(a, now)
	default:
		taken = m.advanceWindow(a, now)
	}
	if taken > m.roomForOne {
		return verdict.OverRate
	}
	a.used++
	return verdict.Admitted
}

// Take charges a if the rule allows it, and fills in v.
func (m *Meter) Take(a *Allowance, c Charge, now time.Duration, v *verdict.Verdict) {
	if m.kind == unlimited {
		v.Remaining = math.Inf(1)
		return
	}
	var taken float64 // Advance and until are too large to inline, so the simple kinds do without calling them
	if m.window == 0 {
		taken = m.advanceBucket(a, now)
	} else {
		taken = m.advanceWindow(a, now)
	}
	room := m.Room(c)
	switch {
	case m.perNano == 0:
		v.Reason, v.Wait = verdict.OverRate, verdict.Forever
		return
	case c.Cost > m.maxCost:
		v.Reason, v.Wait = verdict.BadCost, verdict.Forever
	case taken > room+slop:
		v.Reason, v.Wait = verdict.OverRate, m.until(a, room, now)
	default:
		if m.kind == leaky {
			v.Wait = Nanos(taken * m.interval)
		}
		a.used += c.Cost
		taken += c.Cost
	}
	if taken < m.capacity {
		v.Remaining = m.capacity - taken + slop
	}
	switch {
	case m.window == 0:
		v.Reset = Nanos(taken * m.interval)
	case m.kind == fixed:
		v.Reset = m.windowLeft(now)
	default:
		v.Reset = m.until(a, 0, now)
	}
}

// until is the time until no more than level is taken from a, which is up to date.
func (m *Meter) until(a *Allowance, level float64, now time.Duration) time.Duration {
	if m.window == 0 {
		return Nanos((a.used - level) * m.interval)
	}
	left, window := m.windowLeft(now), float64(m.window)
	switch {
	case m.kind == fixed:
		return left
	case a.used > level: // this window's count must fade too
		return left + Nanos(window*(1-level/float64(float32(a.used))))
	case a.before() == 0:
		return 0
	}
	return Nanos(float64(left) - window*(level-a.used)/a.before())
}

// Adjust adds to a, or takes back, a cost that was not known when the request was admitted.
func (m *Meter) Adjust(a *Allowance, delta float64, now time.Duration) {
	if m.kind != unlimited {
		m.Advance(a, now)
		a.used = min(max(a.used+delta, 0), 2*MaxAmount)
	}
}

// Nanos rounds up to a Duration, from zero to Forever.
func Nanos(ns float64) time.Duration {
	switch {
	case ns >= float64(verdict.Forever/2):
		return verdict.Forever
	case ns > 0:
		return time.Duration(math.Ceil(ns))
	}
	return 0
}
