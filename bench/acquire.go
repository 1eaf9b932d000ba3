package main

import (
	"context"
	"runtime"
	"time"

	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/failsafe-go/failsafe-go/bulkhead"
	"github.com/failsafe-go/failsafe-go/priority"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/bench/internal/scope"
)

const guarded = "adapt: {p99: 200ms}"

// acquireRows time a request from its admission to its end, and all-or-nothing over several policies.
func acquireRows() []row {
	return decisionRows(
		decision{name: "Acquire and Done, with the guard", ratio: 0.5, twoCores: true,
			entrants: []entrant{{"flyball", acquireAndDone}, {"failsafe-go adaptive", failsafeAdaptive}}},
		decision{name: "Acquire and Done, 4 priorities and 100 tenants (the peer has no tenants)", ratio: 1,
			entrants: []entrant{acquirer(guarded, func(*agent.Permit) {}, rankedRequests()...), {"failsafe-go prioritized", failsafePrioritized}}},
		decision{name: "Acquire, Weigh, FirstToken and Done (the peer only times the end)", ratio: 1, entrants: []entrant{
			acquirer("adapt: {first_token: 700ms}", func(p *agent.Permit) { p.Weigh(4000); p.FirstToken() }, agent.Request{}),
			{"failsafe-go adaptive", failsafeAdaptive},
		}},
		decision{name: "Acquire with a cost, Settle and Done (the peer does not time requests)", ratio: 1,
			entrants: []entrant{acquirer(ampleRate, func(p *agent.Permit) { p.Settle(5) }, agent.Request{Cost: 3}), {"x/time/rate", reserveTwice}}},
		decision{name: "CheckAll, 3 policies", ratio: 1,
			entrants: []entrant{{"flyball", checkThree}, {"x/time/rate", threeReservations}}},
		decision{name: "AcquireAll and Done, 3 policies", ratio: 1,
			entrants: []entrant{{"flyball", acquireThree}, {"x/time/rate with client_golang's histograms", threeTimedReservations}}},
		decision{name: "Wait queue, 64 callers for 2 places (the peers time neither waits nor requests)", ratio: 1, callers: 64, entrants: []entrant{
			acquirer("concurrency: 2, queue: {size: 100, timeout: 1m}", func(*agent.Permit) { runtime.Gosched() }, agent.Request{}),
			{"failsafe-go bulkhead", failsafeBulkhead}, {"x/sync/semaphore", semaphoreWithTimeout},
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

func ampleBucket() *rate.Limiter {
	return rate.NewLimiter(rate.Limit(ampleLimit.perSecond()), ampleLimit.count)
}

// reserveTwice charges an estimate, and later the rest of the cost.
func reserveTwice(*scope.T) decider {
	l := ampleBucket()
	return shared(func() bool { return l.AllowN(time.Now(), 3) && l.ReserveN(time.Now(), 2).OK() })
}

func threeClaims(t *scope.T) []agent.Claim {
	a := agentWith(t, 3, ampleRate)
	return []agent.Claim{{Limiter: a.Limiter("p0")}, {Limiter: a.Limiter("p1")}, {Limiter: a.Limiter("p2")}}
}

func checkThree(t *scope.T) decider {
	claims := threeClaims(t)
	return shared(func() bool {
		_, admitted := agent.CheckAll(claims...)
		return admitted
	})
}

func acquireThree(t *scope.T) decider {
	claims, ctx := threeClaims(t), context.Background()
	return shared(func() bool {
		permit, err := agent.AcquireAll(ctx, claims...)
		permit.Done()
		return err == nil
	})
}

// threeBuckets reserves, since only a reservation could be cancelled if a later limiter refused.
func threeBuckets() func(now time.Time) bool {
	a, b, c := ampleBucket(), ampleBucket(), ampleBucket()
	return func(now time.Time) bool {
		return a.ReserveN(now, 1).DelayFrom(now)+b.ReserveN(now, 1).DelayFrom(now)+c.ReserveN(now, 1).DelayFrom(now) == 0
	}
}

func threeReservations(*scope.T) decider {
	reserve := threeBuckets()
	return shared(func() bool { return reserve(time.Now()) })
}

// threeTimedReservations gives each limit a latency histogram, as Done does.
func threeTimedReservations(*scope.T) decider {
	reserve, histograms := threeBuckets(), latencyHistograms()
	latencies := []prometheus.Observer{histograms.WithLabelValues("p0"), histograms.WithLabelValues("p1"), histograms.WithLabelValues("p2")}
	return shared(func() bool {
		now := time.Now()
		admitted := reserve(now)
		took := time.Since(now).Seconds()
		for _, latency := range latencies {
			latency.Observe(took)
		}
		return admitted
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

func semaphoreWithTimeout(*scope.T) decider {
	s := semaphore.NewWeighted(2)
	return shared(func() bool {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		if s.Acquire(ctx, 1) != nil {
			return false
		}
		runtime.Gosched()
		s.Release(1)
		return true
	})
}
