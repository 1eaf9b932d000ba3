package guard

import "math"

const (
	// baselineMemory requests are averaged, enough to hold a few from beyond the 99th percentile. Under
	// youngUnder, and with no probe, the baseline is young: the first answers are the quickest.
	baselineMemory, youngUnder = 500, 100
	// calmRise is as far as calm alone may raise the baseline, once that is over half the target.
	// Congestion that builds slowly would otherwise be taken for normal.
	calmRise = 1.15
	// probeFade discounts what was known before a probe, since probes are far apart.
	probeFade = 0.85
	// A probe that is probeConfidence standard errors away replaces the baseline, where averaging would take many probes.
	probeConfidence = 2.7
	// A probe that lowers it to under farFall of what it was may have met a queue too.
	farFall = 0.8
	// anchorGain is the part of a rise that the anchor follows at each probe ("shared-dependency").
	anchorGain = 0.12
)

// baseline estimates the mean latency of a request that meets no queue. It rises only on latencies
// that were measured without one, in calm or by a probe.
type baseline struct {
	estimate
	shape moments // of such latencies, each relative to the mean of its round or probe
	// anchor is what the baseline has long been. It follows a rise slowly, since a queue of other
	// agents' requests looks just like a slower service.
	anchor float64
	// established is the value when it was last known to be sound.
	established float64
	// missed counts the latencies that were over the target, out of judged. Both fade.
	missed, judged float64

	probedOnce bool
	fell       bool // far, at the last probe
}

// spread starts at 1, that of an exponential distribution, until requests show otherwise.
func (b *baseline) spread() float64 {
	const prior, widest = 10, 4
	return (min(b.shape.spread(), widest)*b.shape.count + prior) / (b.shape.count + prior)
}

// upper is a standard error on the high side, where a mistake costs a little delay and not throughput.
func (b *baseline) upper() float64 { return b.value * (1 + b.spread()/math.Sqrt(b.weight+4)) }

// tail is about the 99th percentile of latencies that have this mean and the baseline's spread.
func (b *baseline) tail(mean float64) float64 { return mean * (1 + 3*b.spread()) }

func (b *baseline) young() bool { return !b.probedOnce && b.weight < youngUnder }

func (b *baseline) judge(late bool) {
	b.missed, b.judged = fade(b.missed, baselineMemory), fade(b.judged, baselineMemory)+1
	if late {
		b.missed++
	}
}

func (b *baseline) forgetMisses() { b.missed, b.judged = 0, 0 }

// outOfReach reports whether the service misses its p99 even with no queue.
func (b *baseline) outOfReach() bool { return b.missed > 0.01*b.judged }

// learn takes in a round. Its quiet requests count only in calm: under overload, few of this
// guard's requests in flight may still mean a queue of other agents'.
func (b *baseline) learn(r *round, spread float64, calm bool, target float64) {
	mean, noise := r.all.mean(), spread/math.Sqrt(r.all.count)
	if mean < unqueued*b.value {
		b.learnShape(r.all)
	} else {
		b.learnShape(r.quiet)
	}
	switch {
	case b.weight == 0:
		b.estimate = estimate{mean, 1}
		b.establish()
	case mean < b.value*(1-confidence*noise):
		// Queue or no queue, the baseline is no higher than a latency that was seen.
		b.estimate = estimate{mean * (1 + noise), r.all.count / 4}
		b.forgetMisses()
		b.establish()
	case calm && r.quiet.count > 0:
		b.blend(r.quiet.mean(), r.quiet.count, baselineMemory)
		if b.young() {
			b.establish()
		}
		// Congestion that builds slowly enough looks like this too, so a rise that matters needs a probe.
		b.value = min(b.value, max(target/2, calmRise*b.established))
	}
}

func (b *baseline) establish() {
	b.established = b.value
	if b.young() || b.value < b.anchor {
		b.anchor = b.value
	}
}

func (b *baseline) learnShape(latencies moments) {
	const least = 5 // fewer say little of their spread
	if latencies.count >= least {
		b.shape.blend(latencies.relative(latencies.mean()), baselineMemory)
	}
}

// differs reports whether a probe's latencies are clearly not those of the baseline.
func (b *baseline) differs(cohort moments) bool {
	const leastSpread = 0.3 // a probe's few requests share their luck
	return b.weight > 0 && math.Abs(b.surprise(cohort.mean(), cohort.count, max(b.spread(), leastSpread))) > probeConfidence
}

// probed takes the latencies that a probe measured, and reports a clear rise.
func (b *baseline) probed(cohort moments) (rose bool) {
	before, changed := b.value, b.differs(cohort)
	b.learnShape(cohort)
	b.weight *= probeFade
	if changed {
		b.weight = 0
	}
	b.blend(cohort.mean(), cohort.count, baselineMemory)
	b.establish()
	b.anchor *= math.Pow(b.value/b.anchor, anchorGain)
	b.probedOnce, b.fell = true, b.value < before*farFall
	return changed && b.value > before
}
