package sim

import (
	"math/rand/v2"
	"time"

	"github.com/flyball/flyball/internal/ends"
	"github.com/flyball/flyball/limiter"
)

// Ends is the network over which a gateway reports the ends of requests.
type Ends struct {
	// Lost is the fraction that never arrive.
	Lost float64
	// Delay is the mean time that the others take. It is exponential, so some are far later.
	Delay time.Duration
}

// reviewEvery is how often the agent program looks at its permits.
const reviewEvery = 20 * time.Millisecond

// gateway stands in for the agent program's permits, under one policy. Package ends has the rules for both.
type gateway struct {
	Ends
	f      *fleet
	chance *rand.Rand
}

// permit is a request's place in an agent, which outlives the request if its end is lost or late.
type permit struct {
	agent   *agent
	limiter *limiter.Limiter // the agent's at the time
	ticket  limiter.Ticket
	issued  time.Duration
	ended   bool
}

// issue gives an admitted request its permit.
func (g *gateway) issue(r *Request) {
	a, now := &g.f.agents[r.Instance], g.f.w.now
	p := &permit{agent: a, limiter: a.limiter, ticket: r.ticket, issued: now}
	r.permit, r.ticket = p, limiter.Ticket{}
	if target := a.limiter.Params().Target; target > 0 {
		g.review(p, target, now+a.watch.Life(target))
	} else {
		g.unlessEnded(p, now+a.watch.Hold(0), func() { g.expire(p) })
	}
}

func (g *gateway) unlessEnded(p *permit, at time.Duration, do func()) {
	g.f.w.at(at, func() {
		if !p.ended {
			do()
			g.f.wake(p.agent)
		}
	})
}

// review follows a permit until it ends, is doubted or expires.
func (g *gateway) review(p *permit, target, expires time.Duration) {
	watch, w := &p.agent.watch, g.f.w
	next := max(p.issued+watch.Usual(target), w.now+reviewEvery)
	if w.now-p.issued >= watch.Usual(target) && watch.TakeDoubt() {
		p.limiter.Pause(&p.ticket, w.now)
		next = expires
	}
	if next < expires {
		g.unlessEnded(p, next, func() { g.review(p, target, expires) })
	} else {
		g.unlessEnded(p, expires, func() { g.expire(p) })
	}
}

// expire takes a permit out of the guard. It keeps a place under a fixed cap for longer.
func (g *gateway) expire(p *permit) {
	watch, w := &p.agent.watch, g.f.w
	watch.Expired(p.issued, w.now)
	if watch.Silent() {
		w.note("ends stopped arriving, so the rate alone decided")
	}
	params, until := p.limiter.Params(), w.now
	if params.Concurrency > 0 {
		until = max(until, p.issued+watch.Hold(params.Target))
	}
	p.limiter.Pause(&p.ticket, w.now)
	g.unlessEnded(p, until, func() { p.limiter.Drop(&p.ticket, w.now) })
}

// send reports whether a datagram will arrive, and if so has it do something then.
func (g *gateway) send(arrive func()) bool {
	if g.chance.Float64() < g.Lost {
		return false
	}
	g.f.w.at(g.f.w.now+time.Duration(g.chance.ExpFloat64()*float64(g.Delay)), arrive)
	return true
}

// end reports a request's end, with the latency that the gateway measured.
func (g *gateway) end(r *Request) {
	w, p := g.f.w, r.permit
	latency := w.now - r.Start - r.clientTime()
	g.send(func() {
		p.ended = true
		p.agent.watch.Ended(latency, w.now-p.issued, w.now)
		p.limiter.Resume(&p.ticket, w.now)
		p.ticket.Start = w.now - latency
		p.limiter.Done(&p.ticket, w.now)
		g.f.wake(p.agent)
	})
}

// refused sends an echo, if one is due.
func (g *gateway) refused(a *agent) {
	w, issued := g.f.w, g.f.w.now
	if a.watch.TakeEcho(issued) && !g.send(func() { a.watch.Heard(w.now) }) {
		w.at(issued+ends.EchoLife, func() { a.watch.Expired(issued, w.now) })
	}
}
