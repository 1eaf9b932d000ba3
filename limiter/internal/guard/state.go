package guard

import "time"

const (
	// Calm ends when overloadShare of recent requests were refused. A healthy service that touches
	// the cap stays under it, and so keeps the queue that it can still serve in time.
	overloadShare = 0.13
	// It also ends when lateShare of lateMemory answers were late, behind a queue that has stood
	// for standingFor targets. A slight overload refuses too few to be noticed otherwise.
	lateShare, standingFor = 3, 3
	// lookEvery keeps the cost of looking at a round off a hot path.
	lookEvery = time.Millisecond
)

// Status is how the Guard stands. It also lets the state follow the time, for want of requests.
func (g *Guard) Status(now time.Duration) Status {
	if g.target == 0 {
		return Status{}
	}
	if g.shedding() {
		g.advance(now)
	}
	g.followRestraint(now)
	s := Status{State: g.state, Reason: g.reason, Cap: g.cap + g.answering(), Baseline: duration(g.service.baseline.value)}
	if g.state == Calm && g.reason == Neighbour {
		s.State = Overloaded // the workers are, if not by this policy alone
	}
	if g.full() {
		s.State, s.Reason, s.Cap = Overloaded, Full, g.batch.ceiling
	}
	return s
}

// Calm reports whether the service is taken to have room for every request.
func (g *Guard) Calm() bool { return !g.shedding() && g.reason != Neighbour && !g.full() }

func (g *Guard) shedding() bool { return g.state == Overloaded || g.state == Probing }

// look follows a sample now and then. It learns from the round if that has shown enough.
func (g *Guard) look(now time.Duration) {
	r := &g.round
	r.nextLook = now + max(duration(r.all.mean()/4), lookEvery)
	if g.service.conclusive(r, now) {
		if g.reason == Queueing {
			g.demand.learnBunching(r.idle / r.all.count)
		}
		r.end, r.left = now, float64(g.waiting())
		g.service.learn(r, g.state == Overloaded, g.target)
		*r = round{start: now, nextLook: r.nextLook}
	}
	if g.state == Calm && g.late > lateShare && (now-g.drainedAt).Seconds() > standingFor*g.service.reach {
		g.overload(now)
		return
	}
	g.move(now)
}

func (g *Guard) overload(now time.Duration) {
	s := &g.service
	g.state = Overloaded
	g.demand.overload(s.throughput(), g.target, now)
	if s.baseline.young() {
		s.guessBaseline(g.budget)
	}
	g.move(now)
}

// advance brings a guard that is shedding up to date, and lets it go back to Calm.
func (g *Guard) advance(now time.Duration) {
	g.followProbe(now)
	g.demand.drain(g.service.throughput(), now)
	if g.state == Overloaded && g.demand.eased(g.target, now) {
		g.state, g.demand = Calm, demand{}
		g.probe.abandon()
		g.move(now)
	}
}
