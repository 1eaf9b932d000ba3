package wire

import (
	"cmp"
	"math"
	"net/netip"
	"time"

	"github.com/flyball/flyball/internal/caps"
	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/internal/networks"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

// Params is what an agent enforces when it holds this share, from 0 to 1, of the setting.
// Under scope Redis the rate stays whole, and the share is only for the fallback.
func (s *Setting) Params(share float64) limiter.Params {
	p := &s.Policy
	params := limiter.Params{
		Rule:           s.rule(share),
		Target:         p.Target(),
		FirstToken:     p.Adapt != nil && p.Adapt.FirstToken > 0,
		Budget:         time.Duration(s.Budget),
		QueueSize:      p.Queue.Size,
		QueueTimeout:   time.Duration(p.Queue.Timeout),
		RateGatesQueue: p.Adapt != nil && p.Adapt.Queue > 0,
		Shadow:         p.Mode == policy.Shadow,
	}
	if p.Scope == policy.Redis {
		params.Rule, params.Shared = s.rule(1), &ledger.Sharing{Fallback: p.Fallback, Shards: p.Shards}
		if s.Census.Agents > 0 {
			params.Shared.Share = share
		}
	}
	if p.Concurrency > 0 && p.Key.IsZero() {
		// The small addition keeps rounding from turning 3 * 1/3 into less than 1.
		params.Concurrency = max(1, int(float64(p.Concurrency)*share+1e-9))
	}
	if !p.Key.IsZero() {
		params.MaxKeys = cmp.Or(p.MaxKeys, caps.DefaultKeys)
		params.Exceptions, params.KeyConcurrency = exceptions(p), p.Concurrency
		params.Networks, params.KeysAreAddresses = exceptedNetworks(p), p.Key.Kind == policy.FromIP
		params.Plans = s.plans(params.Rule)
	}
	return params
}

// rule enforces a share of the setting's rate.
func (s *Setting) rule(share float64) limiter.Rule {
	if !s.HasRate() {
		return limiter.Rule{Unlimited: true}
	}
	p := &s.Policy
	rule := newRule(p, s.Rate*share, max(1, s.Burst*share), p.Rate.Period)
	// A request that the policy as written could admit is never too large for a share, or after a cut.
	whole := newRule(p, s.Rate, s.Burst, p.Rate.Period)
	rule.MaxCost = max(largestCost(p), whole.Capacity())
	return rule
}

// largestCost is the most that one request may cost before any signal has moved the rate.
func largestCost(p *policy.Policy) float64 {
	start := p.StartRate()
	if start.IsZero() {
		return limiter.MaxAmount
	}
	rule := newRule(p, start.PerSecond(), bucketSize(p, p.Burst, start, start.PerSecond()), start.Period)
	return rule.Capacity()
}

// newRule is the policy's algorithm at some rate.
func newRule(p *policy.Policy, perSecond, burst float64, period time.Duration) limiter.Rule {
	rule := limiter.Rule{Algorithm: p.AlgorithmInForce(), Rate: perSecond, Burst: burst}
	if rule.Algorithm.Windowed() {
		// A window admits whole requests, and a share of less than one must not mean none.
		rule.Window, rule.Zone = period, p.Zone.Location()
		if perSecond > 0 {
			rule.Rate = min(max(1, math.Round(rule.Capacity())), limiter.MaxAmount) / period.Seconds()
		}
	}
	return rule
}

func exceptions(p *policy.Policy) map[string]limiter.Rule {
	rules := make(map[string]limiter.Rule, len(p.Exceptions))
	for _, e := range p.Exceptions {
		key := p.KeyOf(e)
		switch rate := e.Rate.PerSecond(); {
		case e.Block:
			rules[key] = limiter.Rule{}
		case e.Exempt:
			rules[key] = limiter.Rule{Unlimited: true}
		default:
			rules[key] = newRule(p, rate, bucketSize(p, e.Burst, e.Rate, rate), e.Rate.Period)
		}
	}
	return rules
}

// exceptedNetworks is nil if a request's key alone finds its exception.
func exceptedNetworks(p *policy.Policy) *networks.Set {
	if !p.ByNetwork() {
		return nil
	}
	var all []netip.Prefix
	for _, e := range p.Exceptions {
		if network, ok := p.NetworkOf(e); ok {
			all = append(all, network)
		}
	}
	return networks.New(all)
}

// bucketSize is the size of a bucket whose rate was written one way and is now perSecond.
func bucketSize(p *policy.Policy, stated float64, written policy.Rate, perSecond float64) float64 {
	if stated > 0 {
		return stated
	}
	// A fixed rate for each key is a client's quota, and 100/m promises that client 100 requests
	// however it spaces them. A pin under the written rate shrinks the quota in proportion.
	// A rate of tokens is one too: a second of it would not hold the estimates of the requests in flight.
	quota := (p.Adapt == nil && !p.Key.IsZero() || p.Cost.Kind == policy.LLMTokens) && (p.Algorithm == "" || p.Algorithm == limiter.TokenBucket)
	if quota && written.PerSecond() > 0 {
		return max(1, perSecond, written.Count*min(1, perSecond/written.PerSecond()))
	}
	return max(1, perSecond)
}
