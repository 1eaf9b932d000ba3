package limiter

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"time"
)

func knob(name string, v float64) float64 {
	if s := os.Getenv(name); s != "" {
		v, _ = strconv.ParseFloat(s, 64)
	}
	return v
}

var (
	tailSigmas   = knob("Z", 4.5)
	ceilingShare = knob("CS", 0.6)
	busyMargin   = knob("M", 1.1)
	gain  = knob("G", 0.2)
	precision    = knob("PR", 0.1)
	baseDecay    = knob("BD", 1e-5)
	roomSigmas   = knob("RS", 4)
	confidence   = knob("CF", 2.5)
	spare        = knob("SP", 1)
	deep = knob("DP", 0.5)
	shallow = knob("SH", 0.15)
	memory = knob("ME", 1000)
	roomShare = knob("RM", 0.8)
	minCount = knob("MC", 16)
	floorMargin = knob("FM", 1.15)
	floorSpare = knob("FS", 1)
	overDecay = knob("OD", 0.01)
)

var debug, ids = knob("D", 0), 0

const minLimit = 2

// guard caps requests in flight at throughput x latency budget.
type guard struct {
	id int
	limit  float64
	budget float64 // seconds

	round  round
	rounds float64
	recent moments
	quiet  moments
	base   float64
	knee   float64
	doubted bool
	growth float64
	mark   point
	markLimit float64
}

func (g *guard) configure(p *Params, now time.Duration) {
	if p.Target == 0 {
		*g = guard{}
		return
	}
	g.budget = p.Target.Seconds()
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
	if g.rounds == 0 {
		g.limit = max(8, p.Rule.Rate*g.budget*ceilingShare)
		if p.Rule.Unlimited || p.MaxKeys > 0 {
			g.limit = 1000
		}
	}
}

func (g *guard) admits(inFlight int, headroom float64) bool {
	if inFlight == 0 || float64(inFlight) < g.limit+headroom {
		return true
	}
	g.round.refused++
	return false
}

func (g *guard) finished(d time.Duration, slots, others int, now time.Duration) {
	r, latency := &g.round, float64(d)*1e-9
	r.all.add(latency)
	if float64(slots) <= g.knee {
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
	own := g.quiet.spread()
	own = (own*g.quiet.count + 10) / (g.quiet.count + 10)
	p.noise = max(spread, own, 0.1) / math.Sqrt(count)
	ceiling := min(g.budget*ceilingShare, max(g.budget-tailSigmas*spread*p.latency, g.budget/(1+tailSigmas*spread)))
	allowed := max(ceiling, g.base*floorMargin+floorSpare*g.base/p.slots)
	slow := p.latency > allowed*(1+confidence*p.noise)
	starved := r.refused > 0 && (g.growth > 0 || g.rounds == 0) && p.latency*(1+confidence*p.noise) < allowed
	if (p.noise > precision || count < minCount) && !slow && !starved {
		return
	}
	g.recent = recent
	g.rounds++
	g.learn(p, ceiling, now)
	before := g.limit
	g.move(p, ceiling)
	if debug > 0 && float64(g.id) == debug {
		fmt.Printf("%7.2f cnt %4.0f n %5.1f low %3d L %.4f noise %.2f cv %.2f ceil %.3f base %.4f %v q %3.0f ref %4.0f grow %.1f lim %.1f>%.1f\n", now.Seconds(), count, p.slots, r.low, p.latency, p.noise, spread, ceiling, g.base, g.doubted, r.quiet.count, r.refused, g.growth, before, g.limit)
	}
	*r = newRound(now)
}

func (g *guard) learn(p point, ceiling float64, now time.Duration) {
	r := &g.round
	seen := max(p.latency*(1+confidence*p.noise), min(r.residence(now), 4*p.latency))
	if g.base == 0 {
		g.base = min(p.latency, g.budget*ceilingShare)
	}
	if seen < g.base {
		g.base, g.quiet = p.latency*(1+p.noise), moments{}
	}
	if r.quiet.count > 0 {
		g.quiet.blend(r.quiet, memory)
		next := g.base + (r.quiet.mean()-g.base)*r.quiet.count/(g.quiet.count+3)
		if r.refused > 0 {
			next = min(next, max(g.base, ceiling/floorMargin))
		}
		g.base = next
	}
	switch {
	case r.refused == 0:
		g.doubted = false
	case g.doubted && g.base*floorMargin > ceiling:
		g.base *= 1 - overDecay
	case r.quiet.count == 0:
		g.base *= 1 - min(0.005, baseDecay*r.all.count)
	}
	g.knee = max(1, min(p.throughput()*g.base, p.slots))
}

func (g *guard) move(p point, ceiling float64) {
	r := &g.round
	x := p.throughput()
	most := max(x*ceiling, x*g.base*floorMargin+floorSpare*min(1, g.base/p.latency))
	roomy := max(most, min(g.knee+roomSigmas*(math.Sqrt(g.knee)+1), x*g.budget*roomShare))
	if g.base*floorMargin > ceiling {
		roomy = max(most, g.knee+roomSigmas*(math.Sqrt(g.knee)+1))
	}
	short := g.knee*busyMargin + spare - float64(r.low+1)
	step := min(short, most-p.slots)
	growth := g.growth
	g.growth = 0
	switch {
	case p.slots > most*(1+confidence*p.noise):
		if !g.futile(p, ceiling) {
			g.limit = min(g.limit, max(most, p.slots/3))
		}
	case r.refused == 0:
		if g.rounds == 1 {
			g.limit = min(g.limit, 2*roomy)
		}
		g.limit, g.mark = max(g.limit, roomy), point{}
	case step < 0:
		if !g.futile(p, ceiling) {
			g.limit += gain * max(step, -g.limit/2)
			if p.slots > most {
				g.limit += gain * (most - p.slots)
			}
		}
	default:
		step *= gain
		if p.latency < g.base*(1+max(p.noise, 0.05)) {
			g.growth = min(max(2*growth, step, 0.1), g.limit)
			step = g.growth
		}
		g.limit = min(g.limit+step, max(roomy, g.limit-gain*(g.limit-roomy)))
	}
	g.limit = max(g.limit, minLimit)
}

func (g *guard) futile(p point, ceiling float64) bool {
	m := g.mark
	noise := confidence * math.Hypot(p.noise, m.noise)
	shed, gained := math.Log(m.slots/p.slots), math.Log(m.latency/p.latency)
	switch {
	case m.slots == 0 || shed < -0.1 || gained < -max(noise, 0.1) || gained > max(shed/2, noise, 0.1):
		g.mark, g.markLimit = p, g.limit
	case gained < shed/3 && shed-gained > noise && shed > deep || g.limit <= minLimit && p.slots <= minLimit:
		g.base, g.doubted, g.quiet = p.latency, true, moments{}
		g.limit = max(g.markLimit, g.limit*1.25)
		g.growth = g.limit / 8
		g.mark = point{}
		return true
	case gained < shed/2 && shed-gained > noise && shed > shallow && g.base < min(p.latency, ceiling/floorMargin):
		g.base, g.quiet = min(p.latency, ceiling/floorMargin), moments{}
		if p.latency < ceiling {
			g.limit = g.markLimit
			return true
		}
	}
	return false
}
