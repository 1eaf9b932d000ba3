package main

import (
	"context"
	"runtime"
	"time"

	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/failsafe-go/failsafe-go/bulkhead"
	"github.com/failsafe-go/failsafe-go/priority"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/bench/internal/scope"
)

const guarded = ampleRate + ", adapt: {p99: 200ms}"

// acquireRows time a request from its admission to its end. Only flyball and failsafe-go's
// adaptive limiter record how long it took.
func acquireRows() []row {

	return decisionRows(
		decision{name: "Acquire and Done, with the guard", ratio: 0.5, twoCores: true,
			entrants: []entrant{{"flyball", acquireAndDone}, {"failsafe-go adaptive", failsafeAdaptive}}},
		decision{name: "Acquire and Done, 4 priorities and 100 tenants",
			entrants: []entrant{acquirer(guarded, func(*agent.Permit) {}, rankedRequests()...), {"failsafe-go prioritized, no tenants", failsafePrioritized}}},
		decision{name: "Acquire, Weigh, FirstToken and Done", entrants: []entrant{
			acquirer(ampleRate+", adapt: {first_token: 700ms}", func(p *agent.Permit) { p.Weigh(4000); p.FirstToken() }, agent.Request{}),
			{"failsafe-go adaptive", failsafeAdaptive},
		}},
		decision{name: "Acquire with a cost, Settle and Done",
			entrants: []entrant{acquirer(ampleRate, func(p *agent.Permit) { p.Settle(5) }, agent.Request{Cost: 3}), {"x/time/rate", reserveTwice}}},
		decision{name: "AcquireAll and Done, 3 policies",
			entrants: []entrant{{"flyball", threePolicies}, {"x/time/rate", threeReservations}}},
		decision{name: "Wait queue, 64 callers for 2 places", callers: 64, entrants: []entrant{
			acquirer("concurrency: 2, queue: {size: 100, timeout: 1m}", func(*agent.Permit) { runtime.Gosched() }, agent.Request{}),
			{"failsafe-go bulkhead", failsafeBulkhead}, {"x/sync/semaphore, no timeout", plainSemaphore},
		}},
	)
}

func acquireAndDone(t *scope.T) decider {
	l, ctx := embed(t, guarded), context.Background()
	return shared(func() bool {
		permit, err := l.Acquire(ctx, agent.Request{})
		permit.Done()
		return err == nil
	})
}

// acquirer makes the requests in turn, and does the work while each is admitted.
func acquirer(fields string, work func(*agent.Permit), requests ...agent.Request) entrant {
	return entrant{"flyball", func(t *scope.T) decider {
		l, ctx := embed(t, fields), context.Background()
		return func() func() bool {
			permit, i := new(agent.Permit), 0 // work would make a local one escape
			return func() bool {
				if i++; i == len(requests) {
					i = 0
				}
				var err error
				*permit, err = l.Acquire(ctx, requests[i])
				work(permit)
				permit.Done()
				return err == nil
			}
		}
	}}
}

func rankedRequests() (requests []agent.Request) {
	for i, tenant := range userKeys(100) {
		requests = append(requests, agent.Request{Tenant: tenant, Priority: agent.Low + agent.Priority(i%4)})
	}
	return requests
}

func recorded(permit adaptivelimiter.Permit, ok bool) bool {
	if ok {
		permit.Record()
	}
	return ok
}

func failsafeAdaptive(*scope.T) decider {
	l := adaptivelimiter.NewBuilder[any]().WithLimits(10, 1000, 100).Build()
	return shared(func() bool { return recorded(l.TryAcquirePermit()) })
}

func failsafePrioritized(*scope.T) decider {
	l := adaptivelimiter.NewBuilder[any]().WithLimits(10, 1000, 100).BuildPrioritized(adaptivelimiter.NewPrioritizer())
	ctx, i := context.Background(), 0
	return shared(func() bool {
		i++
		permit, err := l.AcquirePermitWithPriority(ctx, priority.Priority(i%4))
		return recorded(permit, err == nil)
	})
}

// reserveTwice charges an estimate, and later the rest of the cost.
func reserveTwice(*scope.T) decider {
	l := rate.NewLimiter(ample, ample)
	return shared(func() bool { return l.AllowN(time.Now(), 3) && l.ReserveN(time.Now(), 2).OK() })
}

func threePolicies(t *scope.T) decider {
	a, ctx := agentWith(t, 3, ampleRate), context.Background()
	claims := []agent.Claim{{Limiter: a.Limiter("p0")}, {Limiter: a.Limiter("p1")}, {Limiter: a.Limiter("p2")}}
	return shared(func() bool {
		permit, err := agent.AcquireAll(ctx, claims...)
		permit.Done()
		return err == nil
	})
}

// threeReservations reserves, since only a reservation could be cancelled if a later limiter refused.
func threeReservations(*scope.T) decider {
	a, b, c := rate.NewLimiter(ample, ample), rate.NewLimiter(ample, ample), rate.NewLimiter(ample, ample)
	return shared(func() bool {
		now := time.Now()
		return a.ReserveN(now, 1).DelayFrom(now)+b.ReserveN(now, 1).DelayFrom(now)+c.ReserveN(now, 1).DelayFrom(now) == 0
	})
}

func failsafeBulkhead(*scope.T) decider {
	b, ctx := bulkhead.New[any](2), context.Background()
	return shared(func() bool {
		if b.AcquirePermitWithMaxWait(ctx, time.Minute) != nil {
			return false
		}
		runtime.Gosched()
		b.ReleasePermit()
		return true
	})
}

func plainSemaphore(*scope.T) decider {
	s, ctx := semaphore.NewWeighted(2), context.Background()
	return shared(func() bool {
		if s.Acquire(ctx, 1) != nil {
			return false
		}
		runtime.Gosched()
		s.Release(1)
		return true
	})
}
