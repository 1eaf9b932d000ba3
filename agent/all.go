package agent

import (
	"context"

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
		err = claims[0].Limiter.acquire(ctx, &claims[0].Request, &permit)
		return
	}
	var order [stackClaims]int
	var last *Permit
	for _, i := range shadowsFirst(claims, order[:0]) {
		p := &permit
		if last != nil {
			next := new(Permit)
			last.next, p = next, next
		}
		if err = claims[i].Limiter.acquire(ctx, &claims[i].Request, p); err != nil {
			permit.undo()
			return
		}
		last = p
	}
	// Time spent waiting for a later policy is not latency under an earlier one.
	for p := &permit; p.next != nil; p = p.next {
		p.ticket.Start = max(p.ticket.Start, last.ticket.Start)
	}
	return
}

// CheckAll is Check under several policies, all or nothing: a refusal by one charges none.
// It returns each claim's verdict, and whether all of them admit the request.
func CheckAll(claims ...Claim) (verdicts []Verdict, admitted bool) {
	verdicts, admitted = make([]Verdict, len(claims)), true
	for i, c := range claims {
		verdicts[i] = c.Limiter.Check(c.Request)
		admitted = admitted && !verdicts[i].Refused()
	}
	for i, c := range claims {
		if v := &verdicts[i]; !admitted && !v.Refused() && v.Shadowed == limiter.Admitted {
			c.Limiter.Undo(c.Request)
			if v.Remaining += c.Request.Cost; c.Request.Cost == 0 {
				v.Remaining++
			}
		}
	}
	return verdicts, admitted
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
