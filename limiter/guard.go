package limiter

import (
	"math"
	"time"
)

// The guard's constants were chosen on the simulator's suite: run it after changing one.
const (
	minLimit = 2
	// A round lasts until its mean latency is known to precision, within these counts.
	precision          = 0.075
	minCount, maxCount = 30, 250
	// One that refuses with no queue ends as soon as that is known roughly.
	roughly = 0.2
	// confidence standard errors make a difference real.
	confidence = 2.5
	// gain is the part of an ordinary error that one round corrects.
	gain = 0.2
	// busyMargin more than the knee, plus one, should stay in flight even at the lowest point of a round.
	busyMargin = 1.18
	// In calm, roomSigmas above the knee leave room for chance, up to roomShare of the budget.
	roomSigmas, roomShare = 3.5, 0.7
	// forget is how fast, each calm round, a limit that once proved safe comes back down.
	forget = 0.02
	// Beyond farOver times the latency allowed, a cut is made in full and is watched for futility.
	farOver = 1.5
	// While no request has missed the target, a cut keeps at least this share of those in flight.
	gentleCut = 0.7
	// A round that refuses more than this share of what it finishes is overloaded.
	overloadShare = 0.05
	// When nothing has been let in for hungAfter targets, the requests in flight are taken to have hung.
	hungAfter = 10
)

// guard caps requests in flight by Little's law: throughput x latency. It works in rounds, and
// after each one moves the cap between two bounds.
//
//	most   throughput x the mean latency at which the slowest requests still fit the budget
//	knee   throughput x the latency with no queue: the number in flight that just fills the service
//
// In calm it leaves the room up to most, so that chance bursts are served. Under overload it
// shortens the queue until the fewest in flight is just above the knee: any more adds only delay.
// docs/control.md gives the reasoning. The Limiter's mu guards it.
type adaptiveCap struct {
	limit          float64 // zero while the guard is off
	target, budget float64 // seconds

	round  round
	latest point   // of the last round
	recent moments // of the last few hundred latencies, each over its round's mean
	tail   tail
	base   baseline
	knee   float64
	dip    dip
	// pressed is until when the service counts as overloaded, or near it.
	pressed time.Duration
	// growth is the last step of a run of doubling raises, or zero.
	growth  float64
	descent descent
	cutAt   time.Duration
	// admitted is when a request was last let in.
	admitted time.Duration
}

func (g *adaptiveCap) configure(p *Params, now time.Duration) {
	if p.Target == 0 {
		*g = adaptiveCap{}
		return
	}
	g.target, g.budget = p.Target.Seconds(), p.Target.Seconds()
	if p.Budget > 0 {
		g.budget = min(g.budget, p.Budget.Seconds())
	}
	if g.limit > 0 {
		return
	}
	// Until the first round, the rate is the only word on what the service can take. Too low a cap
	// is soon doubled, whereas too high a one passes its queue off as the baseline.
	g.round, g.knee, g.limit = newRound(now), minLimit, max(8, p.Rule.Rate*g.budget*ceilingShare/2)
	g.admitted = now
	if p.Rule.Unlimited || p.MaxKeys > 0 {
		g.limit = 1000
	}
}

func (g *adaptiveCap) admits(inFlight int, headroom float64, now time.Duration) bool {
	limit := g.limit
	if now >= g.dip.next {
		if g.advanceDip(inFlight, now); g.dip.limit > 0 {
			limit = min(limit, g.dip.limit)
		}
	}
	if inFlight == 0 || float64(inFlight) < limit+headroom {
		g.admitted = now
		return true
	}
	if float64(now-g.admitted)*1e-9 > hungAfter*max(g.target, g.latest.latency) {
		// Only completions move the cap, so without a probe a few hung requests would shut out all others.
		g.limit, g.admitted = max(g.limit, float64(inFlight+1)), now
		return true
	}
	if g.dip.limit == 0 { // or one dip's refusals would call for the next
		g.round.refused++
	}
	return false
}

// finished records a request that made slots in flight when admitted, and leaves others now.
func (g *adaptiveCap) finished(d time.Duration, slots, others int, now time.Duration) {
	// One request that hung for an hour must not outweigh the thousands after it.
	latency := float64(d) * 1e-9
	if longest := 100 * g.target; latency > longest {
		latency = longest
	}
	g.tail.add(latency)
	if g.dip.limit > 0 {
		g.dip.add(latency, slots)
		g.advanceDip(others+1, now)
		return
	}
	if now-d < g.cutAt {
		g.round.addStale(latency, slots) // it shows the load that has already been answered
		return
	}
	// The second test leaves out a slow request that a queue formed around.
	quiet := float64(slots) <= g.knee && float64(others) <= 1.5*g.knee+2
	if g.round.add(latency, slots, others, quiet, latency > g.target); g.round.all.count >= g.round.look {
		g.look(now)
	}
}

// look ends the round if it has shown enough.
func (g *adaptiveCap) look(now time.Duration) {
	r := &g.round
	r.look = r.all.count*1.1 + 1
	if (now - r.start).Seconds() < max(r.all.mean(), 0.01) {
		return // most of these were admitted before the last move
	}
	recent := g.recent
	recent.blend(r.all.over(r.all.mean()), maxCount)
	p := r.point(recent.spread(), g.base.spread(), now)
	ceiling := g.tail.ceiling(g.budget, recent.spread())
	allowed := max(ceiling, g.base.floor(p))

	precise := r.all.count >= minCount && (p.noise <= precision || r.all.count >= maxCount)
	slow := p.latency > allowed*r.margin(p)
	quick := p.latency*p.margin() < allowed
	idle := p.noise < roughly && g.base.unqueued(p)
	starved := (quick || idle) && r.refused > 0 && (g.growth > 0 || g.latest.slots == 0) || idle && r.overloaded()
	if !precise && !slow && !starved {
		return
	}
	g.learn(p, ceiling, now)
	g.move(p, ceiling, now)
	g.recent, g.latest, g.round = recent, p, newRound(now)
	// A dip put off while the service was far slower must not stay that far off.
	g.dip.next = min(g.dip.next, now+dipRest*dipEvery*g.dipStep())
}

func (g *adaptiveCap) learn(p point, ceiling float64, now time.Duration) {
	r, b := &g.round, &g.base
	b.bound(p, r, ceiling, now)
	if r.overloaded() {
		b.watchThroughput(p, g.growth > 0)
	}
	if r.overloaded() || p.latency > max(0.8*ceiling, b.floor(p)) {
		g.pressed = now + g.dipStep() + min(now-r.start, dipEvery*g.dipStep())
	} else if r.refused == 0 && p.latency < b.floor(p) {
		g.pressed = 0
	}
	// While pressed, few requests of ours in flight may still mean a queue of other agents' requests.
	b.addQuiet(r, p, g.pressed <= now)
	g.knee = max(1, min(p.throughput()*b.latency, p.slots))
}

func (g *adaptiveCap) move(p point, ceiling float64, now time.Duration) {
	r, floor := &g.round, g.base.floor(p)
	most := p.throughput() * max(ceiling, floor)
	roomy := g.knee + roomSigmas*(math.Sqrt(g.knee)+1)
	if floor < ceiling {
		roomy = min(roomy, p.throughput()*g.budget*roomShare)
	}
	roomy = max(roomy, most)
	// want is how many more should be in flight: enough to stay busy, but no more than most.
	busy := min(p.throughput()*g.base.upper(), p.slots)*busyMargin + 1
	want := min(busy-float64(r.low+1), most-p.slots)

	growth := g.growth
	g.growth = 0
	if p.slots < most*farOver {
		g.descent = descent{}
	}
	switch {
	case p.slots > max(most*r.margin(p), minLimit):
		g.cut(p, most)
		g.cutAt = now
	case r.refused == 0 && g.latest.slots == 0:
		g.limit = min(max(g.limit, roomy), 2*roomy) // the starting limit was a guess
	case r.refused == 0:
		g.limit = max(g.limit-forget*(g.limit-roomy), roomy)
	case p.latency < g.base.upper() || growth > 0 && g.base.unqueued(p):
		// Refusing with no queue at all: the cap may be far too low, so each step doubles the last.
		g.growth = min(max(2*growth, gain*want, 0.05*g.limit), g.limit)
		g.raise(g.growth, max(roomy, 2*g.knee, 2*r.others/r.all.count))
	case want < 0:
		g.limit += gain * (max(want, -g.limit/2) + min(0, most-p.slots))
	default:
		g.raise(gain*want, roomy)
	}
	g.limit = max(g.limit, minLimit)
}

func (g *adaptiveCap) raise(step, roomy float64) {
	g.limit = min(g.limit+step, max(roomy, g.limit-gain*(g.limit-roomy)))
}

// cut answers a latency that is clearly too high, unless earlier cuts have failed to lower it.
func (g *adaptiveCap) cut(p point, most float64) {
	g.tail.skip()
	inUse := min(g.limit, max(p.slots, g.round.others/g.round.all.count))
	g.descent.deepen(&g.round, p)
	if before, futile := g.descent.futile(p, inUse); futile {
		// Load is not the cause: the service is just this slow now. Go back, and grow from there.
		g.base.reset(max(p.latency, before.latency), g.round.all.count)
		g.limit = max(before.slots, g.limit*1.25)
		g.knee, g.growth = g.limit, g.limit/2
		return
	}
	if p.slots < most*farOver {
		most = (most + min(p.slots, g.limit)) / 2
	}
	if g.round.late == 0 {
		most = max(most, inUse*gentleCut)
	}
	// Until a cut has been seen to help, it may be refusing for nothing.
	g.limit = min(g.limit, max(most, inUse/3, g.descent.inUse/5))
}
