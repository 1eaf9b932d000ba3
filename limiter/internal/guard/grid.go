package guard

import (
	"math"
	"time"
)

const (
	// gridTargets is the step between the times at which a probe may begin.
	gridTargets = 2
	// These are the steps between probes. Each divides the next, so an agent that probes often
	// takes part in every probe of one that probes seldom.
	atOnce, urgently, soon, routinely = 1, 4, 8, 64
	// Throughput under slowedUnder of what was proven calls for a probe, and under direUnder for one at once.
	slowedUnder, direUnder = 0.75, 0.5
	// A baseline over suspectOver times its anchor may hold a queue of other agents' requests.
	suspectOver = 1.5
	// A baseline that rests on under thinUnder requests is too unsure to leave for long.
	thinUnder = 30
	// missingLate of lateMemory answers late, or missingQuiet of those that met no queue, is far more than chance.
	missingLate, missingQuiet = 10, 0.03
	// A guard that refuses under worthProbing of its requests has too little to gain from a routine probe.
	worthProbing = 0.1

	// A probe holds the cap at probeDepth of the knee, at missingDepth while the target is being
	// missed, and never under deepest.
	probeDepth, missingDepth, deepest = 0.88, 0.6, 0.3
)

// gridStep spaces the times at which a probe may begin. They are set by the clock, so that agents
// which share a dependency probe together and drain its queue. The step is doubled for a service
// that is slow for its target, which keeps the coarser grid on the finer one.
func (g *Guard) gridStep() time.Duration {
	step := max(duration(gridTargets*g.target), time.Millisecond)
	for step.Seconds() < gridTargets*min(g.service.baseline.value, g.service.latency) && step < time.Hour {
		step *= 2
	}
	return step
}

// probeEvery is the number of steps between probes. It goes mostly by latency, which agents
// that share a dependency have in common: one that probed alone would measure the others' queue.
func (g *Guard) probeEvery() time.Duration {
	s, b := &g.service, &g.service.baseline
	slowed := s.throughput() < slowedUnder*s.proven
	switch {
	case s.throughput() < direUnder*s.proven && s.latency > g.target, b.fell && g.missing(), b.young():
		return atOnce
	case s.latency > s.ceiling(g.budget) && (slowed || b.value > suspectOver*b.anchor):
		return urgently
	case slowed || g.missing() || b.weight < thinUnder:
		return soon
	}
	return routinely
}

// missing reports whether the target is being missed by far. A baseline that allows that had better be right.
func (g *Guard) missing() bool {
	b := &g.service.baseline
	return g.late > missingLate || b.missed > missingQuiet*b.judged+1 || b.value > g.target/2 && g.service.latency > g.target
}

// considerProbe begins a probe if one is due.
func (g *Guard) considerProbe(now time.Duration) {
	p, s := &g.probe, &g.service
	if g.state != Overloaded || now < p.next {
		return
	}
	step, every := g.gridStep(), g.probeEvery()
	wall := now + g.skew
	began := now - wall%step
	p.next = began + step
	due := wall/step%every == 0 && now-began < step/4
	worthwhile := every <= urgently || g.demand.refused >= worthProbing
	if g.batch.on {
		// A probe drains the batch, and the mix of prompts moves the pace too much for a fall to call for one.
		worthwhile = s.baseline.young() || g.missing()
	}
	// While the cap is growing there is no queue, and so nothing for a probe to remove.
	if !due || !worthwhile || p.stage != noProbe || s.growth > 0 || s.baseline.weight == 0 {
		return
	}
	// A baseline that has lately risen may hold a queue, so go as low as the one before it would need.
	depth := max(deepest, probeDepth*min(1, s.baseline.anchor/s.baseline.value))
	if g.missing() {
		depth = min(depth, missingDepth)
	}
	const roundUpFrom = 0.7 // one place over the knee spoils a probe, and one under costs little
	p.begin(max(1, math.Floor(depth*s.knee+1-roundUpFrom)), began)
	g.state = Probing
	g.move(now)
}
