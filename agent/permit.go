package agent

import (
	"cmp"
	"math"
	"time"

	"github.com/flyball/flyball/internal/handle"
	"github.com/flyball/flyball/limiter"
)

// Permit is an admitted request's place in flight. Ending it twice does nothing, and so does every
// method of the zero Permit, which comes with a refusal. Pass it by pointer (go vet reports a
// copy), and use it from one goroutine at a time.
type Permit struct {
	_       noCopy
	limiter *Limiter
	ticket  limiter.Ticket
	next    *Permit // the same request under another policy

	key, plan string
	cost      float64
	chargedAt time.Duration
	verdict   Verdict
	stream    bool
	waited    bool // in the queue, for its turn or for Redis
}

// noCopy makes go vet report a copy.
type noCopy struct{}

func (*noCopy) Lock()   {}
func (*noCopy) Unlock() {}

// Done ends the request and records its latency.
func (p *Permit) Done() {
	if p == nil || p.limiter == nil {
		return
	}
	now := p.limiter.clock.now()
	for {
		if p.stream {
			p.limiter.core.Drop(&p.ticket, now)
		} else {
			p.limiter.core.Done(&p.ticket, now)
		}
		if p.next == nil {
			return
		}
		if p.next.limiter.clock != p.limiter.clock { // it is another Agent's
			now = p.next.limiter.clock.now()
		}
		p = p.next
	}
}

// Drop ends a request whose duration says nothing about load, such as one that failed at once.
// Its cost stays charged.
func (p *Permit) Drop() {
	for ; p != nil && p.limiter != nil; p = p.next {
		if p.ticket != (limiter.Ticket{}) { // a deferred Drop mostly follows Done
			p.limiter.core.Drop(&p.ticket, p.limiter.clock.now())
		}
	}
}

// Pause says that the request is waiting for its client, which is neither congestion nor spare
// capacity. Until Resume its latency does not grow and it has no place under the guard. It keeps
// its place under a concurrency cap. Pausing twice does nothing, and a paused request may be ended.
func (p *Permit) Pause() {
	for ; p != nil && p.limiter != nil; p = p.next {
		p.limiter.core.Pause(&p.ticket, p.limiter.clock.now())
	}
}

// Resume undoes Pause. It never waits or refuses, and does nothing to a stream.
func (p *Permit) Resume() {
	for ; p != nil && p.limiter != nil; p = p.next {
		if !p.stream {
			p.limiter.core.Resume(&p.ticket, p.limiter.clock.now())
		}
	}
}

// Stream says that the request has become a long-lived stream. Its latency is not recorded, and it
// leaves the guard for good. Under a concurrency cap it keeps its place until Done.
// Under adapt.first_token, which is meant for streams, it does nothing.
func (p *Permit) Stream() {
	for ; p != nil && p.limiter != nil; p = p.next {
		params := p.limiter.core.Params()
		if params.FirstToken {
			continue
		}
		p.stream = true
		if params.Concurrency == 0 && !p.ticket.Capped() {
			p.limiter.core.Drop(&p.ticket, p.limiter.clock.now())
		} else {
			p.limiter.core.Pause(&p.ticket, p.limiter.clock.now())
		}
	}
}

// FirstToken says that a streamed answer's first content is ready. Under adapt.first_token the time
// so far is the request's latency, and the request keeps its place until Done or Drop, paused or not.
// One that ends without it gives no latency: end it with Done if it was answered whole, and with Drop
// if it failed or timed out. A second call does nothing, nor does any under other policies.
func (p *Permit) FirstToken() {
	for ; p != nil && p.limiter != nil; p = p.next {
		if p.limiter.core.Params().FirstToken {
			p.limiter.core.FirstToken(&p.ticket, p.limiter.clock.now())
		}
	}
}

// Settle charges the request its true cost in place of the estimate, before or after Done.
// The allowance may go into debt, which later requests wait out. A negative or NaN cost is ignored.
//
// Under several policies it settles those that were given a Cost, or all of them if none was:
// so a limit on tokens is settled, and one on requests beside it is left alone.
func (p *Permit) Settle(cost float64) {
	weighted := false
	for q := p; q != nil; q = q.next {
		weighted = weighted || q.cost != 0
	}
	for ; p != nil && p.limiter != nil; p = p.next {
		if !weighted || p.cost != 0 {
			p.settle(cost)
		}
	}
}

// SettleFor is Settle under l's policy alone.
func (p *Permit) SettleFor(l *Limiter, cost float64) {
	for ; p != nil && p.limiter != nil; p = p.next {
		if p.limiter == l {
			p.settle(cost)
		}
	}
}

func (p *Permit) settle(cost float64) {
	if !limiter.ValidAmount(cost) || !p.verdict.Charged() {
		return
	}
	now := p.limiter.clock.now()
	if cost < cmp.Or(p.cost, 1) && !p.limiter.core.Refundable(limiter.Request{Key: p.key, Plan: p.plan}, p.chargedAt, now) {
		return
	}
	p.limiter.touch()
	p.limiter.core.Settle(limiter.Request{Key: p.key, Plan: p.plan, Cost: p.cost}, cost, now)
	p.cost = max(cost, math.SmallestNonzeroFloat64) // zero would mean 1
}

// Verdict is how l answered when it admitted the request, or the zero Verdict if it did not.
func (p *Permit) Verdict(l *Limiter) Verdict {
	for ; p != nil; p = p.next {
		if p.limiter == l {
			return p.verdict
		}
	}
	return Verdict{}
}

// takeBack undoes the admission, and leaves the zero Permit.
func (p *Permit) takeBack() {
	for q := p; q != nil && q.limiter != nil; q = q.next {
		handle.TakeBack(q.limiter, &q.ticket, limiter.Request{Key: q.key, Plan: q.plan, Cost: q.cost}, &q.verdict, q.chargedAt)
	}
	*p = Permit{}
}
