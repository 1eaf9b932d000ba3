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
	return checkAll(claims, make([]Verdict, 0, 4)) // this is inlined, so a few verdicts can stay on the caller's stack
}

func checkAll(claims []Claim, room []Verdict) (verdicts []Verdict, admitted bool) {
	verdicts = slices.Grow(room, len(claims))[:len(claims)]
	chargedAt := make([]time.Duration, 0, stackClaims)
	if len(claims) > 1 && anyOnRedis(claims) {
		chargedAt = checkTogether(claims, verdicts)
	} else {
		var now time.Duration
		for i := range claims {
			l := claims[i].Limiter
			if i == 0 || l.clock != claims[i-1].Limiter.clock {
				now = l.clock.now()
			}
			l.check(&claims[i].Request, &verdicts[i], now)
			chargedAt = append(chargedAt, now)
		}
	}
	if !slices.ContainsFunc(verdicts, Verdict.Refused) {
		return verdicts, true
	}
	for i, c := range claims {
		var ask limiter.Request
		c.Request.fill(&ask, c.Limiter.core.Params())
		handle.TakeBack(c.Limiter, nil, ask, &verdicts[i], chargedAt[i])
	}
	return verdicts, false
}

// checkTogether lets the claims share round trips to Redis, and returns when each was charged.
func checkTogether(claims []Claim, verdicts []Verdict) []time.Duration {
	// Other goroutines get copies, or every caller's claims and verdicts would have to live on the heap.
	own, answers, chargedAt := append([]Claim(nil), claims...), make([]Verdict, len(claims)), make([]time.Duration, len(claims))
	handle.Together(len(own), func(i int) handle.Limiter { return own[i].Limiter }, func(i int) {
		l := own[i].Limiter
		chargedAt[i] = l.clock.now()
		l.check(&own[i].Request, &answers[i], chargedAt[i])
	})
	copy(verdicts, answers)
	return chargedAt
}

func anyOnRedis(claims []Claim) bool {
	for i := range claims {
		if claims[i].Limiter.core.Params().Shared != nil {
			return true
		}
	}
	return false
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
