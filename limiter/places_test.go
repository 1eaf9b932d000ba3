package limiter_test

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/limiter"
)

func capped(places int) limiter.Params {
	return limiter.Params{Rule: limiter.Rule{Unlimited: true}, MaxKeys: 100, KeyConcurrency: places}
}

// held tries to start n requests, and returns the tickets of those that are admitted.
func held(l *limiter.Limiter, req limiter.Request, n int) (tickets []*limiter.Ticket) {
	for range n {
		if t, v := l.Acquire(req, 0); !v.Refused() {
			tickets = append(tickets, &t)
		}
	}
	return tickets
}

func TestEachKeyHasItsOwnPlaces(t *testing.T) {
	p := capped(2)
	p.Rule = limiter.Rule{Rate: 1e-3, Burst: 10}
	p.Plans = map[string]limiter.Plan{"pro": {Rule: p.Rule, Concurrency: 5}}
	p.Exceptions = map[string]limiter.Rule{"staff": {Unlimited: true}, "thief": {}}
	l, ann := mustNew(t, p), limiter.Request{Key: "ann"}
	tickets := held(l, ann, 20)
	want(t, "ann", len(tickets), 2)
	_, v := l.Acquire(ann, 0)
	want(t, "the reason", v.Reason, limiter.OverConcurrency)
	want(t, "what refusals left of the rate", int(l.Check(ann, 0).Remaining), 7)
	want(t, "bob", len(held(l, limiter.Request{Key: "bob"}, 20)), 2)
	want(t, "bob after an upgrade", len(held(l, limiter.Request{Key: "bob", Plan: "pro"}, 20)), 3)
	want(t, "an exempt key", len(held(l, limiter.Request{Key: "staff"}, 20)), 20)
	_, v = l.Acquire(limiter.Request{Key: "thief"}, 0)
	want(t, "a blocked key", v.Reason, limiter.Blocked)

	l.Pause(tickets[0], 0)
	mustSwap(t, l, p, 0)
	want(t, "after a pause and a swap", len(held(l, ann, 20)), 0)
	l.Done(tickets[0], 0)
	l.Done(tickets[0], 0)
	want(t, "after one has ended", len(held(l, ann, 20)), 1)
}

func TestPlacesAreCountedForAtMostMaxKeys(t *testing.T) {
	l, n := mustNew(t, capped(1)), 0
	for i := range 200 {
		n += len(held(l, limiter.Request{Key: strconv.Itoa(i)}, 1))
	}
	want(t, "admitted", n, 100)
}

func TestAKeyWaitsForItsPlaceInNobodysWay(t *testing.T) {
	p := capped(1)
	p.QueueSize, p.QueueTimeout = 10, sec
	l, ann := mustNew(t, p), limiter.Request{Key: "ann", MaxWait: sec}
	tickets := held(l, ann, 20)
	want(t, "running, and waiting in half of the queue", len(tickets), 6)
	bob := held(l, limiter.Request{Key: "bob", MaxWait: sec}, 1)[0]
	want(t, "bob waits", bob.Queued(), false)
	l.Done(bob, 0)
	want(t, "woken by another key", len(tickets[1].Wake()), 0)
	l.Done(tickets[0], 0)
	want(t, "woken by its own", len(tickets[1].Wake()), 1)
	for _, i := range []int{2, 1, 2} {
		l.Poll(tickets[i], 0)
		want(t, "waiting", tickets[i].Queued(), i == 2)
	}
}

func TestAShadowedRequestHoldsNoPlace(t *testing.T) {
	p := capped(1)
	p.Shadow = true
	l := mustNew(t, p)
	tickets := held(l, limiter.Request{}, 3)
	l.Done(tickets[0], 0)
	held(l, limiter.Request{}, 1)
	want(t, "shadowed", l.Stats(0).Shadowed[limiter.OverConcurrency], 2)
}

// fleetPlaces is a Ledger of places alone, among three members.
type fleetPlaces struct {
	ledger.Ledger
	held map[ledger.KeyHash]int
	down bool
}

func (*fleetPlaces) Standing() ledger.Standing { return ledger.Standing{Members: 3} }

func (f *fleetPlaces) AddPlaces(key ledger.KeyHash, n int) { f.held[key] += n }

func (f *fleetPlaces) TakePlace(key ledger.KeyHash, limit int) (taken, ok bool) {
	taken = !f.down && f.held[key] < limit
	if taken {
		f.held[key]++
	}
	return taken, !f.down
}

func TestPlacesFollowTheFallback(t *testing.T) {
	for fallback, places := range map[ledger.Fallback]int{"": 2, ledger.FallbackAdmit: 6, ledger.FallbackRefuse: 0} {
		fleet, p := &fleetPlaces{held: map[ledger.KeyHash]int{}, down: true}, capped(6)
		p.Shared = &ledger.Sharing{Ledger: fleet, Fallback: fallback}
		want(t, string(fallback), len(held(mustNew(t, p), limiter.Request{Key: "k"}, 20)), places)
		want(t, "noted for the Ledger", fleet.held[ledger.HashKey("k")], places)
	}
}

func TestAFleetsPlacesAreNeitherLeakedNorDoubled(t *testing.T) {
	const limit = 4
	random, fleet := rand.New(rand.NewPCG(1, 2)), &fleetPlaces{held: map[ledger.KeyHash]int{}}
	p := capped(limit)
	p.Shared, p.QueueSize, p.QueueTimeout, p.Target = &ledger.Sharing{Ledger: fleet}, 4, 200*ms, sec
	type request struct {
		*limiter.Limiter
		ticket limiter.Ticket
	}
	limiters, requests := []*limiter.Limiter{mustNew(t, p), mustNew(t, p)}, make([]request, 10)
	most := 0
	for now := ms; now < 20*sec; now += ms {
		switch r := &requests[random.IntN(len(requests))]; {
		case r.ticket.Queued() && random.IntN(4) > 0:
			if v := r.Poll(&r.ticket, now); r.ticket.Queued() && v.Wait > p.QueueTimeout {
				t.Fatalf("a waiter sleeps for %v", v.Wait)
			}
		case r.ticket != limiter.Ticket{}:
			r.Done(&r.ticket, now)
		default:
			r.Limiter = limiters[random.IntN(2)]
			r.ticket, _ = r.Acquire(limiter.Request{Key: "k", MaxWait: sec}, now)
		}
		running := limiters[0].Stats(now).InFlight + limiters[1].Stats(now).InFlight
		most = max(most, running)
		if running != fleet.held[ledger.HashKey("k")] {
			t.Fatalf("at %v, %d are running and the Ledger has %v", now, running, fleet.held)
		}
	}
	want(t, "the most at once", most, limit)
}
