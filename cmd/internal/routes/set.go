package routes

import (
	"cmp"
	"slices"

	"github.com/flyball/flyball/limiter"
)

// Set is the routes that a request may be for. It meets the strictest terms of each.
type Set []*Route

// Policies names each policy of the routes once.
func (s Set) Policies() (names []string) {
	for _, r := range s {
		for _, name := range r.Policies {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// Stream reports whether the request is long-lived whichever route it is for.
func (s Set) Stream() bool {
	return !slices.ContainsFunc(s, func(r *Route) bool { return !r.Stream })
}

// Weighs reports whether any of the routes has a cost or a priority.
func (s Set) Weighs() bool {
	return slices.ContainsFunc(s, func(r *Route) bool { return r.Cost != 0 || r.Priority != "" })
}

// Weigh gives the highest cost and the lowest priority among the routes that name a policy.
// The usual ones stand for those that a route leaves out. A cost of zero means 1.
func (s Set) Weigh(policy string, usualCost float64, usualPriority limiter.Priority) (cost float64, priority limiter.Priority) {
	priority, first := limiter.Critical, true
	for _, r := range s {
		if !slices.Contains(r.Policies, policy) {
			continue
		}
		if c := cmp.Or(r.Cost, usualCost); first || cmp.Or(c, 1) > cmp.Or(cost, 1) {
			cost, first = c, false
		}
		p, stated := limiter.ParsePriority(r.Priority)
		if !stated {
			p = usualPriority
		}
		priority = min(priority, p)
	}
	return cost, priority
}
