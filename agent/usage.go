package agent

import (
	"time"
)

// Usage is how one allowance stands.
type Usage struct {
	// Plan is the plan in force. It is empty under the policy's own limit, or an exception.
	Plan string
	// Limit is the most that the allowance holds: a window's count, or a bucket's size.
	// It is infinite if no rate applies, and zero for a key that is blocked.
	Limit float64
	// Used can be above Limit: after a downgrade, a shadow, or a cost that was settled late.
	Used float64
	// Remaining is what is left of Limit.
	Remaining float64
	// Reset is the time until the allowance is whole again.
	Reset time.Duration
}

// Usage reads the allowance for a request's Key and Plan. It charges nothing and is not counted as
// a request. It fails only under scope redis, when Redis cannot answer.
func (l *Limiter) Usage(req Request) (Usage, error) {
	rule, plan := l.core.Params().RuleFor(req.Key, req.Plan)
	v := l.Peek(req)
	return Usage{Plan: plan, Limit: rule.Capacity(), Used: max(0, rule.Capacity()-v.Remaining), Remaining: v.Remaining, Reset: v.Reset}, nil
}
