package agent

import (
	"context"
	"sync"
	"time"

	"github.com/flyball/flyball/limiter"
)

// Claim is what a request asks of one policy.
type Claim struct {
	Limiter *Limiter
	Request Request
}

// AcquireAll is Acquire under several policies, all or nothing: a refusal by one charges none.
// Claims are taken in order, and a request keeps its place under one policy while it waits for
// the next, so put a policy with a queue first.
func AcquireAll(ctx context.Context, claims ...Claim) (permit Permit, err error) {
	if len(claims) == 1 {
		err = claims[0].Limiter.acquire(ctx, &claims[0].Request, &permit, alone)
		return
	}
	var order [stackClaims]int
	var last *Permit
	var now time.Duration
	others := make([]Permit, max(0, len(claims)-1))
	for n, i := range shadowsFirst(claims, order[:0]) {
		p, l := &permit, claims[i].Limiter
		if last != nil {
			p, last.next = &others[n-1], &others[n-1]
		}
		if last == nil || last.waited || last.limiter.clock != l.clock {
			now = l.clock.now()
		}
		if err = l.acquire(ctx, &claims[i].Request, p, now); err != nil {
			permit.undo()
			return
		}
		last = p
	}
	// Time spent waiting for a later policy is not latency under an earlier one.
	for p := &permit; p.next != nil; p = p.next {
		p.ticket.Start = max(p.ticket.Start, last.ticket.Start)
	}
	if last != nil && last.limiter.runQueue.suspected(now) {
		permit.yield()
	}
	return
}

// CheckAll is Check under several policies, all or nothing: a refusal by one charges none.
// It returns each claim's verdict, and whether all of them admit the request.
func CheckAll(claims ...Claim) (verdicts []Verdict, admitted bool) {
	verdicts, admitted = make([]Verdict, len(claims)), true
	var began time.Time
	if len(claims) > 1 { // one claim alone is never taken back
		began = time.Now()
	}
	checkEach(claims, verdicts)
	for i := range verdicts {
		admitted = admitted && !verdicts[i].Refused()
	}
	for i, c := range claims {
		if v := &verdicts[i]; !admitted && !v.Refused() && v.Shadowed == limiter.Admitted {
			now := c.Limiter.clock.now()
			c.Limiter.core.Undo(&limiter.Ticket{}, c.Request.core(), now-time.Since(began), now)
			if v.Remaining += c.Request.Cost; c.Request.Cost == 0 {
				v.Remaining++
			}
		}
	}
	return verdicts, admitted
}

// checkEach overlaps the claims that may wait for Redis, so that they share round trips.
func checkEach(claims []Claim, verdicts []Verdict) {
	var others *sync.WaitGroup // made only if needed
	own := -1                  // the claim that this goroutine takes to Redis
	for i := range claims {
		switch c := &claims[i]; {
		case c.Limiter.Params().Shared == nil:
			verdicts[i] = c.Limiter.Check(c.Request)
		case own < 0:
			own = i
		default:
			if others == nil {
				others = new(sync.WaitGroup)
			}
			claim, verdict := *c, &verdicts[i]
			others.Go(func() { *verdict = claim.Limiter.Check(claim.Request) })
		}
	}
	if own >= 0 {
		verdicts[own] = claims[own].Limiter.Check(claims[own].Request)
	}
	if others != nil {
		others.Wait()
	}
}

// stackClaims can be put in order without allocating.
const stackClaims = 8

// shadowsFirst appends the claims' indexes to order. Policies in shadow mode go first, so that
// they see the requests which another policy refuses.
func shadowsFirst(claims []Claim, order []int) []int {
	shadows := 0
	for i := range claims {
		order = append(order, i)
		if claims[i].Limiter.Params().Shadow {
			copy(order[shadows+1:], order[shadows:])
			order[shadows] = i
			shadows++
		}
	}
	return order
}
