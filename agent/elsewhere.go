package agent

import (
	"time"

	"github.com/flyball/flyball/limiter"
)

// DoneAfter is Done for work that was timed elsewhere, as by a gateway: latency is recorded in place of
// the time since the request was admitted.
func (p *Permit) DoneAfter(latency time.Duration) {
	p.Resume()
	for q := p; q != nil && q.limiter != nil; q = q.next {
		if q.ticket.Start != 0 { // or it holds no place
			q.ticket.Start = q.limiter.clock.now() - max(latency, 0)
		}
	}
	p.Done()
}

// Charged returns a Permit for claims that CheckAll has just admitted with these verdicts.
// It holds no place, and serves to Settle their cost.
func Charged(claims []Claim, verdicts []Verdict) (permit Permit) {
	p := &permit
	for i, c := range claims {
		if i > 0 {
			p.next = new(Permit)
			p = p.next
		}
		p.limiter, p.verdict, p.chargedAt = c.Limiter, verdicts[i], c.Limiter.clock.now()
		var ask limiter.Request
		c.Request.fill(&ask, c.Limiter.core.Params())
		p.key, p.plan, p.cost = ask.Key, ask.Plan, ask.Cost
	}
	return
}
