package limiter

import (
	"math"
	"time"
)

const (
	// A dip holds the cap at dipDepth of the knee for dipLength latencies.
	dipDepth, dipLength = 0.87, 2
	// deepDip takes its place when the last dip may still have had a queue.
	deepDip = 0.55
	// Dips start on a grid of dipStep targets: at every dipEvery-th step, or sooner while the baseline is in doubt.
	dipStep, dipEvery = 8, 8
	// dipRest times its length follows a dip, so that a very slow service is not always in one.
	dipRest = 3
)

// dip is a short spell with the cap just under the knee, to measure latency with no queue.
// Dips happen only under overload, and at times set by the clock. So agents that share a dependency
// dip together and drain its queue; one alone would take the others' queue for the baseline.
type dip struct {
	next    time.Duration // when to look at the grid again; zero during a dip
	limit   float64       // zero unless a dip is under way
	began   time.Duration
	drained time.Duration // when the number in flight came down to limit; zero until then
	last    time.Duration
	// Since it drained: the time spent in flight, the completions, and those of them admitted under limit.
	area, finished float64
	own            moments
}

func (d *dip) add(latency float64, slots int) {
	if d.drained == 0 {
		return
	}
	d.finished++
	if float64(slots) <= d.limit {
		d.own.add(latency)
	}
}

// latency is the greater of two estimates, since over so short a spell each tends to be low.
func (d *dip) latency() float64 {
	if d.own.count == 0 {
		return max(d.area/d.finished, 1e-9)
	}
	return max(d.area/d.finished, d.own.mean())
}

// dipStep is doubled for a service that is slow for its target. The coarser grid lies on the finer one.
func (g *adaptiveCap) dipStep() time.Duration {
	step := max(nanos(dipStep*g.target*1e9), time.Millisecond)
	for step.Seconds() < dipStep*min(g.base.latency, g.latest.latency) && step < time.Hour {
		step *= 2
	}
	return step
}

// advanceDip starts, follows or ends a dip.
func (g *adaptiveCap) advanceDip(inFlight int, now time.Duration) {
	if g.dip.limit == 0 {
		g.considerDip(now)
	} else if g.dip.follow(inFlight, now); g.dipOver(now) {
		g.endDip(now)
	}
}

func (g *adaptiveCap) considerDip(now time.Duration) {
	step, every := g.dipStep(), time.Duration(dipEvery)
	// The nearer latency is to the target, the more it matters whether the baseline still holds.
	switch doubted := g.base.doubts > 0; {
	case doubted && g.latest.latency > 0.6*g.target:
		every = 1
	case doubted || g.latest.latency > 0.75*g.target:
		every = 2
	}
	began := now - now%step
	if g.dip.next = began + step; now/step%every != 0 || g.pressed <= now || now-began >= step/4 || g.growth >= 0.1*g.limit {
		return
	}
	depth := dipDepth
	if g.base.fell {
		depth = deepDip
	}
	g.dip = dip{limit: max(1, math.Floor(depth*g.knee+0.3)), began: began}
}

func (d *dip) follow(inFlight int, now time.Duration) {
	if d.drained != 0 {
		d.area += float64(inFlight) * (now - d.last).Seconds()
	} else if float64(inFlight) <= d.limit {
		d.drained = now
	}
	d.last = now
}

func (g *adaptiveCap) endDip(now time.Duration) {
	d, step := &g.dip, g.dipStep()
	g.base.doubts = max(0, g.base.doubts-1)
	if d.finished > 0 && g.base.addDip(d.latency(), d.finished) {
		// The cap was set for a faster service, and may have been cut in vain.
		g.limit = max(g.limit, g.descent.inUse)
		g.growth, g.descent = g.limit/2, descent{}
	}
	rest := dipRest * min(now-d.began, dipEvery*step)
	g.round.start = min(g.round.start+now-d.began, now) // the round goes on where it left off
	g.dip = dip{next: max(d.began+step, now+rest)}
}

func (g *adaptiveCap) dipOver(now time.Duration) bool {
	d, enough := &g.dip, 3.0
	if g.base.doubts > 0 {
		enough = 6
	}
	if d.finished >= enough {
		latency := d.latency()
		if (now - d.drained).Seconds() >= dipLength*max(latency, min(g.base.latency, 2*latency)) {
			return true
		}
	}
	return (now - d.began).Seconds() > 3*max(g.target, g.latest.latency)
}
