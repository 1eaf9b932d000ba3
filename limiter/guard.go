package limiter

import (
	"fmt"
	"math"
	"time"
)

const minLimit = 2

// guard caps requests in flight at throughput x latency budget.
type guard struct {
	id             int
	limit          float64
	target, budget float64 // seconds

	round     round
	rounds    float64
	latest    point
	recent    moments
	tail      tail
	base      baseline
	dip       dip
	pressed   time.Duration
	knee      float64
	growth    float64
	mark      point
	markLimit float64
}

func (g *guard) configure(p *Params, now time.Duration) {
	if p.Target == 0 {
		*g = guard{}
		return
	}
	g.target, g.budget = p.Target.Seconds(), p.Target.Seconds()
	if p.Budget > 0 {
		g.budget = min(g.budget, p.Budget.Seconds())
	}
	if g.limit == 0 {
		g.round, g.knee = newRound(now), 2
		if debug > 0 {
			ids++
			g.id = ids
		}
	}
	if g.limit == 0 {
		g.limit = max(8, p.Rule.Rate*g.budget*ceilingShare)
		if p.Rule.Unlimited || p.MaxKeys > 0 {
			g.limit = 1000
		}
	}
}

func (g *guard) admits(inFlight int, headroom float64, now time.Duration) bool {
	limit := g.limit
	if now >= g.dip.next {
		if g.tickDip(inFlight, now); g.dip.limit > 0 {
			limit = min(limit, g.dip.limit)
		}
	}
	if inFlight == 0 || float64(inFlight) < limit+headroom {
		return true
	}
	g.round.refused++
	return false
}

func (g *guard) finished(d time.Duration, slots, others int, now time.Duration) {
	r, latency := &g.round, float64(d)*1e-9
	g.tail.add(latency)
	if d := &g.dip; d.limit > 0 {
		if d.drained != 0 {
			d.finished++
			if float64(slots) <= d.limit {
				d.own.add(latency)
			}
		}
		g.tickDip(others+1, now)
		return
	}
	r.all.add(latency)
	if float64(slots) <= g.knee && float64(others) <= 1.5*g.knee+2 {
		r.quiet.add(latency)
	}
	r.slots += float64(slots)
	r.others += float64(others)
	r.low = min(r.low, others)
	if r.all.count >= r.look {
		g.look(now)
	}
}

func (g *guard) look(now time.Duration) {
	r := &g.round
	count := r.all.count
	r.look = count*1.1 + 1
	p := point{slots: r.slots / count, latency: r.all.mean()}
	if (now - r.start).Seconds() < max(p.latency, 0.01) {
		return
	}
	recent := g.recent
	recent.blend(moments{count, count, r.all.sumSq / (p.latency * p.latency)}, 400)
	spread := recent.spread()
	p.noise = max(spread, r.all.spread(), g.base.spread(), 0.1) / math.Sqrt(count)
	if r.refused > 0 {
		p.latency += resWeight * min(max(spread-0.3, 0), 1) * max(0, min(r.residence(now), 4*p.latency)-p.latency)
	}
	ceiling := g.tail.ceiling(g.budget, p.latency, spread)
	allowed := max(ceiling, g.floor(p))
	slow := p.latency > allowed*p.margin()
	starved := r.refused > 0 && (g.growth > 0 || g.rounds == 0) && (p.latency*p.margin() < allowed || p.noise < 2*precision && p.latency < g.base.latency*1.1)
	if (p.noise > precision && count < maxCount || count < minCount) && !slow && !starved {
		return
	}
	g.recent, g.latest = recent, p
	g.rounds++
	g.learn(p, ceiling, now)
	before := g.limit
	g.move(p, ceiling)
	if debug > 0 && float64(g.id) == debug {
		fmt.Printf("%7.2f cnt %4.0f n %5.1f low %3d L %.4f noise %.2f cv %.2f ceil %.3f base %.4f %v q %3.0f ref %4.0f grow %.1f lim %.1f>%.1f\n", now.Seconds(), count, p.slots, r.low, p.latency, p.noise, spread, ceiling, g.base.latency, g.base.doubts, r.quiet.count, r.refused, g.growth, before, g.limit)
	}
	*r = newRound(now)
}

func (g *guard) floor(p point) float64 {
	base := g.base.upper()
	return max(base*floorMargin+floorSpare*base/p.slots, base+harmless*g.budget)
}

func (g *guard) learn(p point, ceiling float64, now time.Duration) {
	r, b := &g.round, &g.base
	if b.latency == 0 {
		b.reset(min(p.latency, g.budget*ceilingShare), 2)
		b.doubts = doubts
	}
	if max(p.latency*p.margin(), min(r.residence(now), 4*p.latency)) < b.latency {
		b.reset(p.latency*(1+p.noise), r.all.count/4)
		b.doubts = doubts
	}
	if r.refused > calmShare*r.all.count || p.latency > max(0.8*ceiling, g.floor(p)) {
		g.pressed = now + time.Duration((2*dipSooner*g.target)*1e9) + now - r.start
	}
	if x := math.Log(p.throughput()); r.refused > calmShare*r.all.count {
		if b.pace == 0 {
			b.pace, b.settled = x, x
		}
		b.pace += (x - b.pace) * min(0.3, 0.003/(p.noise*p.noise))
		if b.settled += 0.03 * (b.pace - b.settled); math.Abs(b.pace-b.settled) > shift && g.growth == 0 {
			b.settled, b.weight, b.doubts = b.pace, min(b.weight, 8), doubts
		}
	}
	if q := r.quiet; q.count > 0 {
		b.shape.blend(moments{q.count, q.sum / b.latency, q.sumSq / b.latency / b.latency}, memory)
		if g.pressed <= now {
			b.blend(min(q.mean(), p.latency*(1+p.noise)), q.count)
			if b.weight >= sure {
				b.doubts = 0
			}
		}
	}
	g.knee = max(1, min(p.throughput()*b.latency, p.slots))
}

func (g *guard) move(p point, ceiling float64) {
	r, base := &g.round, g.base.latency
	x := p.throughput()
	most := x * max(ceiling, g.floor(p))
	roomy := g.knee + roomSigmas*(math.Sqrt(g.knee)+1)
	if g.floor(p) < ceiling {
		roomy = min(roomy, x*g.budget*roomShare)
	}
	roomy = max(roomy, most)
	short := min(x*g.base.upper(), p.slots)*busyMargin + spare - float64(r.low+1)
	step := min(short, most-p.slots)
	if g.base.doubts > 0 && useAll > 0 {
		step = min(max(short, 0.1*p.slots), most-p.slots)
	}
	growth := g.growth
	g.growth = 0
	if p.slots < most*farOver {
		g.mark = point{}
	}
	switch {
	case p.slots > most*p.margin():
		g.tail.count, g.tail.sum, g.tail.worst = 0, 0, 0
		if !g.futile(p) {
			g.limit = min(g.limit, max(most, min(g.limit, max(p.slots, r.others/r.all.count))/3))
		}
	case r.refused == 0:
		if g.rounds == 1 {
			g.limit = min(g.limit, 2*roomy)
		}
		g.limit = max(g.limit-forget*(g.limit-roomy), roomy)
	case step < 0:
		g.limit += gain * max(step, -g.limit/2)
		if p.slots > most {
			g.limit += gain * (most - p.slots)
		}
	default:
		step *= upGain
		if p.latency < base*(1+max(p.noise, 0.05)) || growth > 0 && p.latency < base*1.1 {
			g.growth = min(max(2*growth, step, firstStep*g.limit), g.limit)
			step = g.growth
			roomy = max(roomy, 2*g.knee)
		}
		g.limit = min(g.limit+step, max(roomy, g.limit-gain*(g.limit-roomy)))
	}
	g.limit = max(g.limit, minLimit)
}

func (g *guard) futile(p point) bool {
	m := g.mark
	noise := confidence * math.Hypot(p.noise, m.noise)
	shed, gained := math.Log(m.slots/p.slots), math.Log(m.latency/p.latency)
	switch {
	case m.slots == 0 || shed < -0.1 || gained < -max(noise, 0.1) || gained > max(shed/2, noise, 0.1):
		if m.slots == 0 || gained > 0 {
			g.markLimit = g.limit
		}
		g.mark = p
	case gained < shed/3 && shed-gained > noise && shed > deep || g.limit <= minLimit && p.slots <= minLimit:
		g.base.reset(max(p.latency, m.latency), g.round.all.count)
		g.base.doubts = doubts
		g.limit = max(min(g.markLimit, m.slots), g.limit*1.25)
		g.growth = g.limit / 4
		g.knee = g.limit
		g.mark = point{}
		return true
	}
	return false
}
