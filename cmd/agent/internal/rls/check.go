package rls

import (
	"math"
	"time"

	ratelimitv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/cmd/agent/internal/envoyconfig"
	"github.com/flyball/flyball/internal/handle"
	"github.com/flyball/flyball/internal/rate"
	"github.com/flyball/flyball/limiter"
)

type (
	descriptorStatus = rlsv3.RateLimitResponse_DescriptorStatus
	currentLimit     = rlsv3.RateLimitResponse_RateLimit
)

// check is what one descriptor asks of one limiter.
type check struct {
	limiter *agent.Limiter // nil if there is no limit
	request agent.Request
	rule    *envoyconfig.Rule // nil for a policy or an override
	limit   *currentLimit     // may be shared with other responses

	hits    float64
	hitCost float64 // what one hit costs under the limiter's policy: 1, except for an override
	ownHits bool    // the descriptor gave them, which is how Envoy reports a cost after the response
	refund  bool    // give the hits back
	settle  bool    // charge the hits, and never refuse
	// window is set for a rule or an override. These count as envoyproxy/ratelimit does: hits that
	// do not fit still use up the rest of the window.
	window time.Duration

	verdict       agent.Verdict
	over, charged bool
	chargedAt     time.Duration
}

func (c *check) readHits(req *rlsv3.RateLimitRequest, d *ratelimitv3.RateLimitDescriptor) {
	c.hits, c.hitCost, c.refund = float64(max(1, req.HitsAddend)), 1, d.GetIsNegativeHits()
	if own := d.GetHitsAddend(); own != nil {
		c.hits, c.ownHits = float64(own.Value), true
	}
}

// decide charges the limiter, and sets verdict, over and charged.
func (c *check) decide() {
	if c.limiter == nil {
		return
	}
	cost := min(c.hits*c.hitCost, limiter.MaxAmount-1)
	switch {
	case c.refund:
		c.limiter.Adjust(c.request, -cost)
		c.verdict = c.limiter.Peek(c.request)
	case c.settle:
		c.limiter.Adjust(c.request, cost)
		c.verdict = c.limiter.Peek(c.request)
	case cost == 0:
		c.askForRoom()
	default:
		c.charge(cost)
		if !c.charged && c.window > 0 && c.verdict.Remaining >= c.hitCost {
			c.limiter.Adjust(c.request, min(cost, handle.Params(c.limiter).Rule.Capacity()))
			c.verdict.Remaining = 0
		}
	}
}

// askForRoom charges nothing. If no hit is left, Envoy refuses a real request, so that is counted.
func (c *check) askForRoom() {
	c.verdict = c.limiter.Peek(c.request)
	if !c.verdict.Refused() && c.verdict.Remaining >= c.hitCost {
		return
	}
	c.charge(c.hitCost)
	c.undo() // in case room came in the meantime
}

func (c *check) charge(cost float64) {
	c.request.Cost, c.chargedAt = cost, handle.Now(c.limiter)
	c.verdict = c.limiter.Check(c.request)
	c.over = c.verdict.Refused()
	c.charged = c.verdict.Charged()
}

func (c *check) undo() {
	if c.charged {
		handle.TakeBack(c.limiter, nil, limiter.Request{Key: c.request.Key, Plan: c.request.Plan, Cost: c.request.Cost}, &c.verdict, c.chargedAt)
		c.charged = false
	}
}

// takeBack follows a refusal of the whole request. Hits that Envoy reported after a response stay
// charged, since that work was done.
func (c *check) takeBack() {
	if reported := c.ownHits && c.window > 0; !reported {
		c.undo()
	}
}

func (c *check) status() *descriptorStatus {
	switch {
	case c.rule != nil && c.rule.Unlimited:
		return &descriptorStatus{Code: code(false), LimitRemaining: math.MaxUint32}
	case c.limiter == nil:
		return &descriptorStatus{Code: code(false)}
	}
	both := new(struct { // one allocation
		status descriptorStatus
		reset  durationpb.Duration
	})
	s := &both.status
	s.Code, s.CurrentLimit, s.LimitRemaining = code(c.over), c.limit, count(c.verdict.Remaining/c.hitCost)
	if c.limit != nil {
		// Envoy's headers use only the whole seconds, and a client must not come back early.
		both.reset.Seconds, s.DurationUntilReset = int64(math.Ceil(c.untilReset().Seconds())), &both.reset
	}
	return s
}

func (c *check) untilReset() time.Duration {
	switch v := &c.verdict; {
	case v.Refused() && v.Wait != limiter.Forever:
		return v.Wait
	case v.Reset == 0 && c.window > 0: // a limit of zero keeps no window
		meter := rate.NewMeter(handle.Params(c.limiter).Rule, 0)
		left, _ := meter.Window(time.Duration(time.Now().UnixNano()))
		return left
	default:
		return v.Reset
	}
}

func code(over bool) rlsv3.RateLimitResponse_Code {
	if over {
		return rlsv3.RateLimitResponse_OVER_LIMIT
	}
	return rlsv3.RateLimitResponse_OK
}

func count(x float64) uint32 { return uint32(min(x, math.MaxUint32)) }
