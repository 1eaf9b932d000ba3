package adaptive

import (
	"math"
	"reflect"
	"strconv"
	"time"

	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/limiter"
)

// Report adds to a load from Measure the answers to show, and any claim on a quota. It also says whether
// the result is news. Call it every MeasureEvery while there is traffic, or the Member is Unsettled.
func (m *Member) Report(load wire.Load, l *limiter.Limiter, stats *limiter.Stats, now time.Duration) (report wire.Load, changed bool) {
	load.Answers = m.answers(stats, now)
	// Measure cannot tell a trickle from nothing, and a share that follows it would refuse that trickle.
	if m.hasQuota || m.fixed && load.Offered == 0 {
		a := load.Answers
		load.Offered, load.Admitted, load.Throttled = a.Admitted+a.Throttled, a.Admitted, a.Throttled
	}
	if m.hasQuota {
		m.account.review(l, now)
	}
	if load.Answers == (wire.Answers{Measured: true}) && load.Offered == 0 {
		load.Answers = wire.Answers{} // an idle policy takes no more room in a report than it must
	}
	for _, rate := range []*float64{&load.Offered, &load.Admitted, &load.Throttled, &load.Answers.Admitted, &load.Answers.Throttled, &load.Answers.Refused} {
		*rate = shorten(*rate)
	}
	load.Claim = m.account.claim
	m.told.Claim.Counted = load.Claim.Counted // the controller knows what it has counted
	changed, m.told = load != m.told, load
	return load, changed
}

// shorten keeps four digits of a rate. The other thirteen are noise, and would be a fifth of what etcd stores.
func shorten(rate float64) float64 {
	short, _ := strconv.ParseFloat(strconv.FormatFloat(rate, 'g', 4, 64), 64)
	return short
}

func (m *Member) answers(stats *limiter.Stats, now time.Duration) wire.Answers {
	admitted, throttled, refused := mark{at: now}, mark{at: now}, mark{at: now}
	for r, cost := range stats.Cost {
		kind := &refused
		switch limiter.Reason(r) {
		case limiter.Admitted:
			kind = &admitted
		case limiter.OverRate:
			kind = &throttled
		}
		kind.requests += float64(stats.Requests[r] + stats.Shadowed[r])
		kind.cost += cost
	}
	if stats.AwaitedRate > 0 && refused.cost > 0 {
		// These were refused by the queue, but for want of the rate. Only their cost is known.
		requests := math.Round(refused.requests * stats.AwaitedRate / refused.cost)
		throttled.requests, throttled.cost = throttled.requests+requests, throttled.cost+stats.AwaitedRate
		refused.requests, refused.cost = refused.requests-requests, refused.cost-stats.AwaitedRate
	}
	answers := wire.Answers{
		Measured:  true,
		Admitted:  m.admitted.follow(admitted, kindPatience),
		Throttled: m.throttled.follow(throttled, kindPatience),
		Refused:   m.refused.follow(refused, kindPatience),
	}
	// A rare kind of answer is slow to be missed, but has plainly ended once all of them have.
	requests := admitted.requests + throttled.requests + refused.requests
	if m.answered.follow(mark{now, requests, requests}, trafficPatience) == 0 {
		return wire.Answers{Measured: true}
	}
	return answers
}

// Unsettled reports whether Report has more to do even if no request comes.
func (m *Member) Unsettled() bool {
	return m.told.Answers.Measured || m.hasQuota && m.account.settling()
}

// followQuota keeps an account for as long as a controller keeps the fleet's. That is at the
// policy's rate, so under a pin the agents share only the pinned rate.
func (m *Member) followQuota(s *wire.Setting, share float64, pinned bool) {
	q, isQuota := quotaOf(s)
	m.hasQuota = isQuota && s.Census.Spent.At != 0 && !pinned
	if !m.hasQuota {
		m.account.grants = nil
		return
	}
	if m.counted == 0 {
		share = 0
	}
	m.account.own.Used = q.afterEdit(m.account.quota, m.account.own.Used)
	m.account.quota, m.account.census, m.account.share = q, s.Census, share
}

// Enforce gives a limiter the latest Params or, under a quota, the agent's part of what is left of them.
func (m *Member) Enforce(l *limiter.Limiter, params limiter.Params, now time.Duration) error {
	if params.Rule.Unlimited {
		m.hasQuota = false // the policy has been removed
	}
	switch {
	case m.hasQuota:
		return m.account.enforce(l, params, now)
	case reflect.DeepEqual(&params, l.Params()):
		return nil
	}
	return l.Swap(params, now)
}

// ClaimAll is for an agent that is about to leave. It claims even what would not be worth a write.
func (m *Member) ClaimAll(l *limiter.Limiter, now time.Duration) wire.Claim {
	if !m.hasQuota {
		return wire.Claim{}
	}
	m.account.read(l, now)
	m.account.claimOwn()
	return m.account.claim
}
