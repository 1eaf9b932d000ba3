package redisstore

import (
	"math"
	"slices"

	"github.com/flyball/flyball/internal/rate"
)

const (
	// exactUpTo is the largest capacity that is never drawn on in advance.
	exactUpTo = 100
	// exactQuotaUpTo takes its place for a calendar's count. That is what a customer is shown, and
	// would long be short of the advance of an agent that died.
	exactQuotaUpTo = 1_000_000
	// calendarKind is the number of a fixed window that follows a calendar.
	calendarKind = 4
	// advancesToFill is how many of the largest advances make up a capacity.
	advancesToFill = 20
)

// algorithms are in the order of their numbers in a stored value.
func algorithms() []rate.Algorithm {
	return []rate.Algorithm{rate.TokenBucket, rate.LeakyBucket, rate.FixedWindow, rate.SlidingWindow}
}

// rule is what one Redis key is held to.
type rule struct {
	rate.Rule
	meter      rate.Meter
	kind       uint8
	capacity   float64
	maxAdvance float64
}

func newRule(r rate.Rule) rule {
	if !r.Algorithm.Windowed() {
		r.Window = 0
	}
	compiled := rule{Rule: r, meter: rate.NewMeter(r, 0), capacity: r.Capacity()}
	compiled.kind = uint8(max(0, slices.Index(algorithms(), r.Algorithm)))
	exact := compiled.capacity <= exactUpTo
	if r.Calendar() {
		compiled.kind, exact = calendarKind, compiled.capacity <= exactQuotaUpTo
	}
	// A leaky bucket hands out turns, which are worth nothing later.
	if !exact && r.Algorithm != rate.LeakyBucket {
		compiled.maxAdvance = math.Floor(compiled.capacity / advancesToFill)
	}
	return compiled
}
