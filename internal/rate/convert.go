package rate

import (
	"math"
	"time"

	"github.com/flyball/flyball/internal/verdict"
)

// Usage is the state of an allowance, in the form that is kept or sent outside the process.
type Usage struct {
	// Used is what a bucket owes, or the count in the window that holds At.
	Used float64
	// Before is a sliding window's count for the window before that.
	Before float64
	At     time.Duration
	// Rate, if set, is that of the rule which Used was charged under, and which it has been kept from.
	Rate float64
}

// Restore returns the Allowance that u describes.
func (m *Meter) Restore(u Usage) Allowance {
	if m.window != 0 {
		return Allowance{used: u.Used, mark: windowMark(m.windowAt(u.At), u.Before)}
	}
	return Allowance{used: u.Used, mark: uint64(u.At)}
}

// Judge is the verdict on a charge, at a time no earlier than u.At.
func (m *Meter) Judge(u Usage, c Charge, now time.Duration) (v verdict.Verdict) {
	a := m.Restore(u)
	if m.window == 0 && u.Used > m.capacity && u.Rate > m.rate { // see Adopt
		draining := m.drainingAt(u.Rate)
		m = &draining
	}
	m.Take(&a, c, now, &v)
	return v
}

// Reading is how an allowance stands.
type Reading struct {
	// Used may be above the capacity.
	Used  float64
	Reset time.Duration
	// Rate is that of the rule which it was last charged under, if that is known.
	Rate float64
}

// Read changes nothing.
func (m *Meter) Read(a Allowance, now time.Duration) Reading {
	if !m.Metered() {
		return Reading{}
	}
	return Reading{Used: m.Advance(&a, now), Reset: m.until(&a, 0, now)}
}

// Leaving returns an Allowance that has this much left.
func (m *Meter) Leaving(remaining float64, now time.Duration) Allowance {
	return m.Restore(Usage{Used: max(0, m.capacity-remaining), At: now})
}

// Left is what remains of a. It is negative for an allowance in debt.
func (m *Meter) Left(a *Allowance, now time.Duration) float64 { return m.capacity - m.Advance(a, now) }

// WithAnyCost returns a Meter like m that lets a request of any size overdraw a full allowance.
func (m *Meter) WithAnyCost() Meter {
	lenient := *m
	lenient.maxCost = math.Inf(1)
	return lenient
}

// Convert restates a, kept under the rule from, under m. Time so far is credited at the old rate,
// and nothing is handed out: a window keeps its count, and otherwise what was left stays left.
func (m *Meter) Convert(a *Allowance, from *Meter, now time.Duration) {
	if m.kind == unlimited || from.kind == unlimited {
		*a = Allowance{}
		return
	}
	taken := from.Advance(a, now)
	switch {
	case m.window != 0 && m.window == from.window:
		if m.kind == fixed {
			*a = Allowance{used: taken, mark: uint64(uint32(a.mark))}
		}
		// A clock that is set back, or a zone further west, must not start a count afresh.
		if m.skew < from.skew || m.windowAt(now) < from.windowAt(now) {
			a.mark = windowMark(m.windowAt(now), a.before())
		}
		return
	case from.capacity == 0 && taken == 0:
		// A rule that refused everything used nothing up.
	case m.kind == leaky && (from.kind == leaky || taken == 0):
		// What a leaky bucket holds is its queue, and a larger burst does not lengthen that.
	case m.window != 0 && taken == 0:
		// An unused allowance must not sit out the rest of a long window.
	case m.calendar != nil && m.capacity > from.capacity:
		// A calendar's count is billed, so it never starts at more than was really used.
	default:
		taken = max(0, m.capacity-(from.capacity-taken))
	}
	*a = m.Restore(Usage{Used: taken, At: now})
}

// ConvertKey is Convert, except that an unused allowance stays unused, like that of a key
// which is not remembered at all.
func (m *Meter) ConvertKey(a *Allowance, from *Meter, now time.Duration) {
	if from.Advance(a, now) == 0 {
		*a = Allowance{}
		return
	}
	m.Convert(a, from, now)
}

// Adopt restates a key's allowance under m, as when its plan changes: what was used stays used.
//
// A bucket that owes more than m holds could take m's lower rate years to pay off. Adopt reports
// false for that one, which is still under from, and is to be judged by DrainingAs.
func (m *Meter) Adopt(a *Allowance, from *Meter, now time.Duration) bool {
	if m.window != 0 || from.window != 0 || m.kind == unlimited {
		m.ConvertKey(a, from, now)
		return true
	}
	return from.Advance(a, now) <= m.capacity || m.rate >= from.rate
}

// DrainingAs returns a bucket like m that earns at from's rate.
func (m *Meter) DrainingAs(from *Meter) Meter { return m.drainingAt(from.rate) }

func (m *Meter) drainingAt(perSecond float64) Meter {
	draining := *m
	draining.rate, draining.perNano, draining.interval = perSecond, perSecond/1e9, 1e9/perSecond
	return draining
}

// Inherit is Adopt for when from is going out of use. What m cannot hold is forgiven.
func (m *Meter) Inherit(a *Allowance, from *Meter, now time.Duration) {
	if !m.Adopt(a, from, now) {
		a.used = m.capacity
	}
}

// Rescale is Convert for an allowance that changes from an agent's share to the fleet's whole, or
// back: the same fraction of it stays used.
func (m *Meter) Rescale(a *Allowance, from *Meter, now time.Duration) {
	scaled := *from
	if from.capacity != 0 && m.capacity != 0 {
		*a = from.Leaving(from.Left(a, now), now)
		a.used, scaled.capacity = a.used*m.capacity/from.capacity, m.capacity
	}
	m.Convert(a, &scaled, now)
}
