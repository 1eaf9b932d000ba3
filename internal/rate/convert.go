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
	m.Take(&a, c, now, &v)
	return v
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
		if m.skew < from.skew { // a clock that is set back must not start a count afresh
			a.mark = windowMark(m.windowAt(now), a.before())
		}
		return
	case from.capacity == 0 && taken == 0:
		// A rule that refused everything used nothing up.
	case m.kind == leaky && (from.kind == leaky || taken == 0):
		// What a leaky bucket holds is its queue, and a larger burst does not lengthen that.
	case m.window != 0 && taken == 0:
		// An unused allowance must not sit out the rest of a long window.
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
