package redisstore

import (
	"math"
	"slices"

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
	gauge    limiter.Gauge
	kind     uint8
	capacity float64
	maxLease float64
}

func newRule(r limiter.Rule) rule {
	if !r.Algorithm.Windowed() {
		r.Window = 0
	}
	compiled := rule{Rule: r, gauge: limiter.NewGauge(r), capacity: r.Capacity()}
	compiled.kind = uint8(max(0, slices.Index(algorithms(), r.Algorithm)))
	// A leaky bucket hands out turns, which are worth nothing later.
	if compiled.capacity > exactUpTo && r.Algorithm != limiter.LeakyBucket {
		compiled.maxLease = math.Floor(compiled.capacity / leasesToFill)
	}
	return compiled
}

// plan is an allowance's terms, worked out for each of its shards.
type plan struct {
	terms    *limiter.Terms
	capacity float64
	shards   []rule
}

// newPlan deals the capacity out in whole requests, and the rate in proportion, so that the
// shards add up to the one limit.
func newPlan(t *limiter.Terms) *plan {
	p := &plan{terms: t, capacity: t.Rule.Capacity()}
	left := p.capacity
	for n := max(1, min(float64(t.Shards), math.Floor(left))); n > 0; n-- {
		capacity, r := left, t.Rule
		if n > 1 {
			capacity = math.Floor(left / n)
		}
		if left -= capacity; capacity != p.capacity {
			fraction := capacity / p.capacity
			r.Rate, r.Burst, r.MaxCost = r.Rate*fraction, capacity, r.MaxCost*fraction
		}
		p.shards = append(p.shards, newRule(r))
	}
	return p
}

func (p *plan) matches(t *limiter.Terms) bool {
	return p.terms == t || p.terms.Rule == t.Rule && p.terms.Shards == t.Shards
}
