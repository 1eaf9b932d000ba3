package limiter

import (
	"math"
	"time"
)

// guard caps requests in flight at recent completion rate x latency budget.
type guard struct {
	limit  float64
	budget float64 // seconds

	start time.Duration
	count float64
	sum   float64
}

func (g *guard) configure(p *Params, now time.Duration) {
	if p.Target == 0 {
		*g = guard{}
		return
	}
	g.budget = 0.6 * p.Target.Seconds()
	if p.Budget > 0 {
		g.budget = min(g.budget, p.Budget.Seconds())
	}
	if g.limit == 0 {
		g.limit, g.start = max(4, min(p.Rule.Rate*g.budget, 1000)), now
	}
}

func (g *guard) admits(inFlight int, headroom float64, _ time.Duration) bool {
	return inFlight == 0 || float64(inFlight) < g.limit+headroom
}

func (g *guard) finished(latency time.Duration, _ int, now time.Duration) {
	if g.limit == 0 {
		return
	}
	g.count++
	g.sum += latency.Seconds()
	span := (now - g.start).Seconds()
	if g.count < 8 || span < g.budget {
		return
	}
	limit := math.Ceil(g.count/span*g.budget) + 1
	if g.sum/g.count > g.budget || limit > g.limit {
		g.limit = limit
	}
	g.start, g.count, g.sum = now, 0, 0
}
