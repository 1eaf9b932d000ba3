package limiter

import (
	"math"
	"time"
)

// baseline estimates the mean latency of a request that meets no queue.
type baseline struct {
	latency       float64 // seconds; zero until the first round
	weight        float64 // how many requests that rests on
	shape         moments // of such latencies, over the estimate
	doubts        float64
	pace, settled float64
}

func (b *baseline) spread() float64 {
	return (b.shape.spread()*b.shape.count + 10) / (b.shape.count + 10)
}

func (b *baseline) upper() float64 {
	return b.latency * (1 + doubt*b.spread()/math.Sqrt(b.weight+4))
}

func (b *baseline) reset(latency, weight float64) { b.latency, b.weight = latency, weight }

func (b *baseline) blend(latency, weight float64) {
	b.latency += (latency - b.latency) * weight / (b.weight + weight)
	b.weight = min(b.weight+weight, memory)
}

type dip struct {
	next     time.Duration
	limit    float64 // zero unless one is under way
	began    time.Duration
	drained  time.Duration // when the number in flight came down to limit; zero until then
	last     time.Duration
	area     float64
	finished float64
	own      moments
}

func (d *dip) advance(inFlight int, now time.Duration) {
	if d.drained != 0 {
		d.area += float64(inFlight) * (now - d.last).Seconds()
	} else if float64(inFlight) <= d.limit {
		d.drained = now
	}
	d.last = now
}

func (d *dip) latency() float64 {
	if d.own.count == 0 {
		return d.area / d.finished
	}
	return max(d.area/d.finished, d.own.mean())
}

func (g *guard) tickDip(inFlight int, now time.Duration) {
	d := &g.dip
	if d.limit > 0 {
		d.advance(inFlight, now)
		need := dipMin
		if g.base.doubts > 0 {
			need = dipMinUnsure
		}
		done := d.finished >= need && (now-d.drained).Seconds() >= dipLength*max(d.latency(), min(g.base.latency, 2*d.latency()))
		if done || (now-d.began).Seconds() > 3*max(g.target, g.latest.latency) {
			if d.finished > 0 {
				g.concludeDip()
			}
			*d = dip{next: max(now+1, d.began+time.Duration(dipSooner*g.target*1e9))}
			g.round = newRound(now)
		}
		return
	}
	step := time.Duration(dipSooner * g.target * 1e9)
	d.next = now - now%step + step
	regular := now/step%time.Duration(dipEvery/dipSooner) == 0
	if g.pressed > now && now%step < step/4 && (regular || g.base.doubts > 0) && g.growth < 0.1*g.limit {
		*d = dip{limit: max(1, math.Floor(dipDepth*g.knee+roundUp)), began: now - now%step}
	}
}

func (g *guard) concludeDip() {
	b, latency, n := &g.base, g.dip.latency(), g.dip.finished
	noise := max(b.spread(), 0.3)/math.Sqrt(n) + 1/n
	if debug > 0 && float64(g.id) == debug {
		println("dip", g.dip.limit, n, int(latency*1000), int(b.latency*1000))
	}
	moved := math.Abs(math.Log(latency/b.latency)) > max(confidence*noise, 0.1)
	if moved {
		b.weight = min(b.weight, n/2)
	}
	if moved && latency > b.latency {
		g.growth, b.weight = g.limit/4, 0
	}
	b.weight *= fade
	b.blend(latency, n)
	if b.doubts = max(0, b.doubts-1); moved {
		b.doubts = max(b.doubts, 2)
	}
}
