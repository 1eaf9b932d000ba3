package permits

import (
	"time"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/cmd/agent/internal/wayin"
)

// needs is what a request's policies ask of its permit.
type needs struct {
	// lead is the first policy that needs ends, whose watch speaks for the request. It is nil if none does.
	lead *agent.Limiter
	// target is the longest of the guards', or zero.
	target time.Duration
	// capped says that a policy has a fixed cap, and streams that one times first tokens.
	capped, streams bool
	// holdTarget is the longest p99 of the capped policies, or zero if the request may be a long one.
	holdTarget time.Duration
	// hold is how long the caller said that the request may take.
	hold time.Duration
}

func needsOf(claims []agent.Claim) (n needs) {
	long := false
	for _, c := range claims {
		p := c.Limiter.Policy()
		if p == nil || !wayin.NeedsEnds(p) {
			continue
		}
		if n.lead == nil {
			n.lead = c.Limiter
		}
		streams := p.Adapt != nil && p.Adapt.FirstToken > 0
		n.target, n.streams = max(n.target, p.Target()), n.streams || streams
		if wayin.Capped(p) {
			n.capped, n.holdTarget = true, max(n.holdTarget, p.Target())
			long = long || p.Target() == 0
		}
	}
	if long || n.streams {
		n.holdTarget = 0
	}
	return n
}
