package adaptive

import (
	"math"
	"time"

	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/limiter"
)

// answerGauges follow the rate of each kind of answer, for operators. They are slower than a meter's
// load, and closer to the truth.
type answerGauges struct{ all, admitted, throttled, refused gauge }

// follow takes a limiter's running counts, and returns the rates to show.
func (g *answerGauges) follow(stats *limiter.Stats, now time.Duration) wire.Answers {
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
		Admitted:  g.admitted.follow(admitted, kindPatience),
		Throttled: g.throttled.follow(throttled, kindPatience),
		Refused:   g.refused.follow(refused, kindPatience),
	}
	// A rare kind of answer is slow to be missed, but has plainly ended once all of them have.
	requests := admitted.requests + throttled.requests + refused.requests
	if g.all.follow(mark{now, requests, requests}, trafficPatience) == 0 {
		return wire.Answers{Measured: true}
	}
	return answers
}
