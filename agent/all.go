package agent

import (
	"context"
	"slices"
	"time"

	"github.com/flyball/flyball/internal/handle"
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
		err = l.acquire(ctx, &claims[i].Request, p, now)
		if err != nil {
			permit.takeBack()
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
	if len(claims) == 1 {
		v := claims[0].Limiter.Check(claims[0].Request)
		return []Verdict{v}, !v.Refused()
	}
	// The claims are copied, or every caller's would have to live on the heap.
	own, all, chargedAt := append([]Claim(nil), claims...), make([]Verdict, len(claims)), make([]time.Duration, len(claims))
	handle.Together(len(own), func(i int) handle.Limiter { return own[i].Limiter }, func(i int) {
		l := own[i].Limiter
		chargedAt[i] = l.clock.now()
		l.check(&own[i].Request, &all[i], chargedAt[i])
	})
	if !slices.ContainsFunc(all, Verdict.Refused) {
		return all, true
	}
	for i, c := range claims {
		var ask limiter.Request
		c.Request.fill(&ask, c.Limiter.core.Params())
		handle.TakeBack(c.Limiter, nil, ask, &all[i], chargedAt[i])
	}
	return all, false
}

// stackClaims can be put in order without allocating.
const stackClaims = 8

// shadowsFirst appends the claims' indexes to order. Policies in shadow mode go first, so that
// they see the requests which another policy refuses.
func shadowsFirst(claims []Claim, order []int) []int {
	shadows := 0
	for i := range claims {
		order = append(order, i)
		if claims[i].Limiter.core.Params().Shadow {
			copy(order[shadows+1:], order[shadows:])
			order[shadows] = i
			shadows++
		}
	}
	return order
}
