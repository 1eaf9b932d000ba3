package guard

import (
	"math"
	"time"
)

const (
	// laxShare of the target is the longest wait in calm. Less refuses the bursts of healthy services,
	// and more makes answers late at the start of a surge.
	laxShare = 0.5
	// laxStreams is that for streams, whose load comes in bursts of long prompts ("sim streams").
	laxStreams = 0.75
	// laxSigmas is the least room for chance above the knee, when the target leaves little time to wait.
	laxSigmas = 2

	// kneeMargin covers an error in the knee, which on the low side would cost throughput.
	kneeMargin = 1.17
	// leastWaiting over the knee are allowed however tight the budget, or workers would stand idle.
	leastWaiting = 0.8
	// leastCap lets one request wait while another is served.
	leastCap = 2
	// Requests reach a busy process in bunches, each time that it polls the network or gets a core.
	// The queue must last through such a gap, up to gapShare of the target. The arena's services need it.
	schedulerGap, gapShare = 0.025, 0.125

	// deepCut is a fall in the cap that takes a while to drain, and drainTargets is the longest that may be.
	deepCut, drainTargets = 0.7, 2

	// Before any answer has come, patience lasts coldPatience targets: a service that is slower than
	// its target must not be refused for that alone.
	coldPatience = 3
)

// move is the only place where the cap changes. The cap is a function of the state and of what
// has been learned, so move may be called at any time.
func (g *Guard) move(now time.Duration) {
	before := g.cap
	g.service.derive(g.target)
	switch g.state {
	case Calm:
		g.cap, g.reason = g.laxCap(), Headroom
		if g.service.baseline.outOfReach() {
			g.reason = OutOfReach
		}
	case Overloaded:
		g.cap, g.reason = g.tightCap()
	case Probing:
		g.cap, g.reason = g.probe.cap, Probe
	case Observing:
		g.cap, g.reason = g.laxCap(), Shadow
	}
	if r := &g.neighbour.restraint; r.stage == restraining && r.cap < g.cap {
		g.cap, g.reason = r.cap, Neighbour
	}
	if g.cap < deepCut*before {
		g.cutFrom, g.cutAt = max(before, float64(g.waiting())), now
	}
	if m := g.neighbour.member; m != nil {
		m.latency.Store(int64(duration(g.service.latency)))
	}
}

// laxCap leaves room for as long a queue as can be answered in time.
func (g *Guard) laxCap() float64 {
	s := &g.service
	throughput := max(s.throughput(), s.usual.value)
	// When a dependency slows, the usual load needs more places at once ("slow-dependency-under").
	knee := max(throughput*s.baseline.upper(), s.usual.value*min(s.lately, g.target))
	share := laxShare
	if g.batch.on {
		share = laxStreams
	}
	return knee + max(share*throughput*s.reach, laxSigmas*(math.Sqrt(knee)+1))
}

// tightCap is the least that keeps the service busy, unless that would make answers late.
func (g *Guard) tightCap() (float64, Reason) {
	s := &g.service
	throughput, baseline := s.throughput(), kneeMargin*s.baseline.upper()
	queue := max(g.demand.queue(s.baseline.spread()), throughput*min(schedulerGap, gapShare*g.target))
	// A fall in throughput may be the cap's own doing, so it lowers the knee only once a probe agrees.
	busy := max(throughput, s.proven)*baseline + queue
	least := max(throughput*baseline+leastWaiting, leastCap)
	if g.batch.on {
		least = max(throughput*baseline, 1) // the streams keep a model server busy
	}
	most := max(throughput*s.ceiling(g.budget), least)
	limit := max(min(busy, most), min(least, leastCap))
	switch {
	case s.growth > 0:
		return limit, Starved
	case most < busy:
		return limit, Late
	}
	return limit, Queueing
}

// patience is how long requests may be in flight before that is any sign of a queue.
func (g *Guard) patience() time.Duration {
	b := &g.service.baseline
	if b.weight == 0 {
		return duration(coldPatience * g.target)
	}
	// The first answers are the quickest, so a baseline that rests on few is too low.
	doubt := g.target / 2 / math.Sqrt(b.weight)
	return duration(max(b.upper(), doubt))
}

// Size is about how many requests are in flight when the service is full. Unlike the cap, it does not fall during a probe.
func (g *Guard) Size() float64 { return max(g.cap, kneeMargin*g.service.knee) }

// Room is how many more the cap would take, and whether it is meant to be full.
func (g *Guard) Room() (room float64, pressed bool) {
	return min(g.cap-g.load(g.waiting()), g.batch.room()-float64(g.inFlight)), g.state == Overloaded || g.reason == Neighbour || g.full()
}

// Draining is how far above the cap a deep cut has just left the number in flight, or zero.
func (g *Guard) Draining(now time.Duration) float64 {
	if g.cutFrom == 0 || (now-g.cutAt).Seconds() > drainTargets*g.service.reach {
		return 0
	}
	return max(0, g.cutFrom-g.cap)
}
