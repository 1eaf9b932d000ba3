package agent

import "time"

// DoneAfter is Done for work that was timed elsewhere, as by a gateway: latency is recorded in place of
// the time since the request was admitted.
func (p *Permit) DoneAfter(latency time.Duration) {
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
		p.key, p.plan, p.cost = c.Request.Key, c.Request.Plan, c.Request.Cost
	}
	return
}
