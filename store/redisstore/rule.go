package redisstore

import (
	"math"
	"slices"

	"github.com/flyball/flyball/internal/rate"
	"github.com/flyball/flyball/limiter"
)

const (
	// exactUpTo is the largest capacity that is never leased from.
	exactUpTo = 100
	// leasesToFill is how many of the largest leases make up a capacity.
	leasesToFill = 20
)

// algorithms are in the order of their numbers in a stored value.
func algorithms() []limiter.Algorithm {
	return []limiter.Algorithm{limiter.TokenBucket, limiter.LeakyBucket, limiter.FixedWindow, limiter.SlidingWindow}
}

// rule is what one Redis key is held to.
type rule struct {
	limiter.Rule
	gauge    rate.Meter
	kind     uint8
	capacity float64
	maxLease float64
}

func newRule(r limiter.Rule) rule {
	if !r.Algorithm.Windowed() {
		r.Window = 0
	}
	compiled := rule{Rule: r, gauge: rate.NewMeter(r, 0), capacity: r.Capacity()}
	compiled.kind = uint8(max(0, slices.Index(algorithms(), r.Algorithm)))
	// A leaky bucket hands out turns, which are worth nothing later.
	if compiled.capacity > exactUpTo && r.Algorithm != limiter.LeakyBucket {
		compiled.maxLease = math.Floor(compiled.capacity / leasesToFill)
	}
	return compiled
}
