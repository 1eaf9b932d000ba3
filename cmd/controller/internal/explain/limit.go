package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/flyball/flyball/internal/text"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

func (a *account) limit() {
	allowed, whom, verb := a.allowance(a.StartRate(), a.params.Rule, a.Concurrency), "", "Allows"
	if !a.Key.IsZero() {
		whom = "each key "
	}
	if a.Adapt != nil && !a.StartRate().IsZero() {
		verb = "At first allows"
	}
	if allowed != "" {
		a.say("%s %s%s, %s.", verb, whom, allowed, a.where())
	}
	if a.StartRate().IsZero() && a.Adapt != nil {
		a.say("Has no rate until a signal calls for one, which is then %s.", a.where())
	}
}

func (a *account) where() string {
	switch {
	case a.Scope == policy.Instance:
		return "counted at each agent"
	case a.Scope != policy.Redis:
		return "divided among the agents by their demand"
	case a.Concurrency > 0 && a.Key.IsZero():
		return "with the rate counted over all agents in Redis, and the number in flight divided among them"
	}
	return "counted over all agents in Redis"
}

// allowance is empty if there is neither a rate nor a cap.
func (a *account) allowance(rate policy.Rate, rule limiter.Rule, inFlight int) string {
	var parts []string
	if !rate.IsZero() {
		parts = append(parts, a.rate(rate, rule))
	}
	if inFlight > 0 {
		parts = append(parts, text.Count(inFlight, "request", "requests")+" in flight")
	}
	return join(parts)
}

func (a *account) rate(rate policy.Rate, rule limiter.Rule) string {
	unit := "request"
	if a.Cost.Kind == policy.LLMTokens {
		unit = "token"
	} else if !a.Cost.IsZero() {
		unit = "unit"
	}
	if rate.Count != 1 {
		unit += "s"
	}
	count, period := figure(rate.Count)+" "+unit, period(rate.Period)
	switch {
	case rate.Count == 0:
		return "no " + unit
	case rule.Calendar():
		return fmt.Sprintf("%s in each calendar %s (%v)", count, period, cmp.Or(a.Zone.Location(), time.UTC))
	case rule.Algorithm == limiter.FixedWindow:
		return fmt.Sprintf("%s in each fixed window of %s", count, one(period))
	case rule.Algorithm == limiter.SlidingWindow:
		return fmt.Sprintf("%s in a sliding window of %s", count, one(period))
	case rule.Algorithm == limiter.LeakyBucket:
		return fmt.Sprintf("%s every %s (evenly spaced, with up to %s lined up)", count, period, figure(rule.Burst))
	}
	return fmt.Sprintf("%s every %s (in bursts of up to %s)", count, period, figure(rule.Burst))
}

func (a *account) plans() {
	if len(a.Plans) == 0 {
		return
	}
	a.say("A request's plan is %s, which clients must not be able to set. An unknown plan gets the limit above.", source(a.Plan))
	for _, name := range slices.Sorted(maps.Keys(a.Plans)) {
		enforced := a.params.Plans[name]
		allowed := a.allowance(cmp.Or(a.Plans[name].Rate, a.Rate), enforced.Rule, enforced.Concurrency)
		a.say("Plan %s allows %s.", name, cmp.Or(allowed, "the same"))
	}
}

func (a *account) exceptions() {
	var exempt, blocked, limited subjects
	for _, e := range a.Exceptions {
		switch {
		case e.Exempt:
			exempt.add(a.Policy, e)
		case e.Block:
			blocked.add(a.Policy, e)
		default:
			limited.add(a.Policy, e)
		}
	}
	for i, s := range []subjects{exempt, blocked, limited} {
		if who := s.String(); who != "" {
			a.say([]string{"Exempts %s.", "Blocks %s.", "Gives a separate rate to %s."}[i], who)
		}
	}
}

// subjects are whom some exceptions are for. Keys may be secrets, so they are only counted.
type subjects struct {
	networks []string
	keys     int
}

func (s *subjects) add(p *policy.Policy, e policy.Exception) {
	switch _, isNetwork := p.NetworkOf(e); {
	case !isNetwork:
		s.keys++
	case e.Rate.IsZero():
		s.networks = append(s.networks, p.KeyOf(e))
	default:
		s.networks = append(s.networks, fmt.Sprintf("%s (%v in all)", p.KeyOf(e), e.Rate))
	}
}

func (s subjects) String() string {
	if s.keys > 0 {
		return list(append([]string{text.Count(s.keys, "key", "keys")}, s.networks...))
	}
	return list(s.networks)
}
