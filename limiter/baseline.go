package limiter

import (
	"math"
	"time"
)

const (
	// baseMemory requests are averaged; settled of them end the doubt that follows a reset.
	baseMemory, settled = 500, 30
	// guess is the weight of the first estimate, which takes the target to be within reach.
	guess = 2
	// floorMargin over the baseline is always allowed: with no queue at all, workers stand idle.
	floorMargin = 1.15
	// A throughput that has moved this far under overload puts the baseline in doubt.
	throughputShift = 0.35
	// doubtDips are taken early after a reset.
	doubtDips = 3
)

// baseline estimates the mean latency of a request that meets no queue. It rises only on latencies
// measured without one: in calm, in a dip, or after shedding has proved futile. A long overload
// therefore cannot teach it that slow is normal.
type baseline struct {
	latency float64 // seconds; zero until the first round
	weight  float64 // how many requests that rests on
	shape   moments // of such latencies, each over the estimate
	anchor  float64 // the estimate when it was last established
	doubts  int     // how many dips to take early
	fell    bool    // the last dip found it much lower, so that dip may still have had a queue
	// pace is the logarithm of throughput under overload, and usual its long-run value.
	pace, usual float64
}

// spread starts at 1, that of an exponential distribution, until requests show otherwise.
func (b *baseline) spread() float64 {
	const prior, widest = 10, 4
	return (min(b.shape.spread(), widest)*b.shape.count + prior) / (b.shape.count + prior)
}

// upper errs on the high side, where a mistake costs a little delay and not throughput.
func (b *baseline) upper() float64 { return b.latency * (1 + b.spread()/2/math.Sqrt(b.weight+4)) }

// floor is the lowest mean latency worth aiming at: the baseline, a margin and one request waiting.
func (b *baseline) floor(p point) float64 { return b.upper() * (floorMargin + 1/p.slots) }

func (b *baseline) unqueued(p point) bool { return p.latency < 1.1*b.latency }

func (b *baseline) reset(latency, weight float64) {
	b.latency, b.anchor, b.weight, b.doubts = latency, latency, weight, doubtDips
}

func (b *baseline) blend(latency, weight float64) {
	b.latency += (latency - b.latency) * weight / (b.weight + weight)
	b.weight = min(b.weight+weight, baseMemory)
}

// bound applies what every round shows, queue or not: the baseline is no higher than its latency.
func (b *baseline) bound(p point, r *round, ceiling float64, now time.Duration) {
	switch {
	case b.latency == 0:
		// The first to finish are the quickest, and too low a guess would keep the cap from growing.
		b.reset(min(p.latency*p.margin(), 0.75*ceiling), guess)
	case max(p.latency*p.margin(), r.residence(now)) < b.latency:
		latency := p.latency * (1 + p.noise)
		if r.all.count < minCount {
			latency = p.latency * p.margin() // of many short rounds, one will be quick by chance
		}
		b.reset(latency, r.all.count/4)
	}
}

// addQuiet takes the requests of a round that found few others in flight.
func (b *baseline) addQuiet(r *round, p point, trusted bool) {
	quiet := r.quiet
	if b.unqueued(p) {
		b.shape.blend(r.all.over(p.latency), baseMemory)
	} else {
		b.shape.blend(quiet.over(b.latency), baseMemory)
	}
	if !trusted || quiet.count == 0 {
		return
	}
	b.blend(min(quiet.mean(), p.latency*(1+p.noise)), quiet.count)
	switch {
	case b.weight < baseMemory:
		if b.anchor = b.latency; b.weight >= settled {
			b.doubts = 0
		}
	case b.latency > floorMargin*b.anchor:
		// Congestion that builds slowly enough looks just like this, so leave it to a dip.
		b.latency, b.doubts = floorMargin*b.anchor, doubtDips
	}
}

// watchThroughput notices that an overloaded service has changed. Only a dip can tell whether it
// has fewer workers or slower ones.
func (b *baseline) watchThroughput(p point, growing bool) {
	pace := math.Log(p.throughput())
	if b.pace == 0 {
		b.pace, b.usual = pace, pace
	}
	b.pace += (pace - b.pace) * min(0.3, 0.003/(p.noise*p.noise))
	if b.usual += 0.03 * (b.pace - b.usual); math.Abs(b.pace-b.usual) > throughputShift && !growing {
		b.usual = b.pace
		b.reset(b.latency, min(b.weight, 8))
	}
}

// addDip takes the latency that a dip measured on count requests. It reports a clear rise.
func (b *baseline) addDip(latency, count float64) (rose bool) {
	noise := max(b.spread(), 0.3)/math.Sqrt(count) + 1/count
	moved := math.Abs(math.Log(latency/b.latency)) > max(confidence*noise, 0.1)
	moved = moved || b.weight <= guess && latency > 2*b.latency // however few, they outweigh a guess
	b.weight *= 0.85                                            // dips are far apart, so what was known is older than it seems
	if moved {
		b.weight, b.doubts = min(b.weight, count/2), max(b.doubts, 2)
	}
	if rose = moved && latency > b.latency; rose {
		b.weight = 0
	}
	b.fell = moved && !rose
	b.blend(latency, count)
	b.anchor = b.latency
	return rose
}
