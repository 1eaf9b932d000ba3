package rls

import (
	"cmp"
	"math"
	"net/url"
	"strings"

	ratelimitv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/cmd/agent/internal/envoyconfig"
	"github.com/flyball/flyball/internal/handle"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

// planPolicy reads a descriptor that names a policy. The entries with no meaning here make the key.
func (s *Service) planPolicy(c *check, d *ratelimitv3.RateLimitDescriptor) {
	var name string
	for _, e := range d.GetEntries() {
		if e.GetKey() == "policy" {
			name = e.Value
		}
	}
	l, ok := s.agent.Lookup(name)
	if !ok {
		return
	}
	s.way.Review(l)
	if d.GetLimit() != nil {
		s.way.Warn(name, "A descriptor names this policy and also has a limit, which is ignored. "+
			"Give the key an exception in the policy, or send the descriptor in a domain of --envoy.config")
	}
	if p := l.Policy(); p != nil {
		c.readEntries(p, d.GetEntries())
		c.limiter, c.limit = l, describe(l, p, &c.request)
	}
}

func (c *check) readEntries(p *policy.Policy, entries []*entry) {
	values := make([]string, 0, 4)
	for _, e := range entries {
		switch key := e.GetKey(); {
		case key == "policy":
		case key == "priority":
			c.request.Priority, _ = limiter.ParsePriority(e.Value) // anything else is Normal
		case key == "tenant":
			c.request.Tenant = e.Value
		case key == "plan" && len(p.Plans) > 0:
			c.request.Plan = e.Value
		case key == "settle":
			c.settle = true
		default:
			values = append(values, e.GetValue())
		}
	}
	c.request.Key = policyKey(p, values)
}

// policyKey spells one value as the agent's other listeners do, so that they share its allowance.
func policyKey(p *policy.Policy, values []string) string {
	for i, value := range values {
		values[i] = p.Key.Spell(value)
		if len(values) > 1 {
			values[i] = url.PathEscape(values[i])
		}
	}
	return strings.Join(values, "/")
}

// describe gives the rate that a limiter now enforces for a request, or nil if there is none. The unit is
// the shortest that covers the policy's period and a whole request.
func describe(l *agent.Limiter, p *policy.Policy, req *agent.Request) *currentLimit {
	params := handle.Params(l)
	rule, plan := params.RuleFor(params.KeyFor(req.Key, req.Client), req.Plan)
	if rule.Unlimited {
		return nil
	}
	limit, period := &currentLimit{Name: l.Name()}, cmp.Or(p.Plans[plan].Rate, p.StartRate()).Period
	if period == policy.Month {
		limit.Unit, limit.RequestsPerUnit = rlsv3.RateLimitResponse_RateLimit_MONTH, count(math.Round(rule.Capacity()))
		return limit
	}
	for limit.Unit = rlsv3.RateLimitResponse_RateLimit_SECOND; ; limit.Unit++ {
		window := envoyconfig.Window(limit.Unit)
		requests := rule.Rate * window.Seconds()
		if window >= period && (requests == 0 || requests > 0.999) || limit.Unit == rlsv3.RateLimitResponse_RateLimit_YEAR {
			limit.RequestsPerUnit = count(math.Round(requests))
			return limit
		}
	}
}
