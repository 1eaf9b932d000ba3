package limiter

import (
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
	busyMargin   = knob("M", 1.15)
	shortenGain  = knob("SG", 0.15)
	precision    = knob("PR", 0.1)
	baseDecay    = knob("BD", 1e-5)
	roomSigmas   = knob("RS", 4)
	confidence   = knob("CF", 2.5)
	spare        = knob("SP", 1)
)

const minLimit = 2

// guard caps requests in flight at throughput x latency budget.
type guard struct {
	limit  float64
	budget float64 // seconds

	round     round
	spread    float64
	rounds    float64
	base      float64
	growth    float64
	mark      point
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
		g.round, g.spread = newRound(now), 1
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
	g.round.refused = true
	return false
}

func (g *guard) finished(latency time.Duration, slots, others int, now time.Duration) {
	r := &g.round
	if r.add(float64(latency)*1e-9, slots, others); r.count >= r.look {
		g.look(now)
	}
}

func (g *guard) look(now time.Duration) {
	r := &g.round
	r.look = r.count*1.1 + 1
	weight := max(r.count/(r.count+200), 1/(g.rounds+1.2))
	spread := g.spread + weight*(r.spread()-g.spread)
	p := r.point(max(spread, 0.1))
	if (now - r.start).Seconds() < max(p.latency, 0.01) {
		return
	}
	ceiling := min(g.budget*ceilingShare, max(g.budget-tailSigmas*spread*p.latency, g.budget/(1+tailSigmas*spread)))
	allowed := max(ceiling, g.base*busyMargin+spare/p.throughput())
	slow := p.latency > allowed*(1+confidence*p.noise)
	starved := r.refused && (g.growth > 0 || g.rounds == 0) && p.latency*(1+confidence*p.noise) < allowed
	if (p.noise > precision || r.count < 16) && !slow && !starved {
		return
	}
	g.spread = spread
	g.rounds++
	g.learn(p, ceiling, now)
	g.move(p, ceiling)
	*r = newRound(now)
}

func (g *guard) learn(p point, ceiling float64, now time.Duration) {
	r := &g.round
	seen := max(p.latency*(1+1.5*p.noise), min(r.residence(now), 4*p.latency))
	switch {
	case g.base == 0:
		g.base = min(seen, ceiling)
	case seen < g.base:
		g.base = seen
	case p.slots < 1.5:
		g.base = max(g.base, p.latency/(1+p.noise))
	case !r.refused:
		g.base = max(g.base, min(g.base+0.05*(p.latency-g.base), ceiling/busyMargin))
	case p.latency > g.budget && g.growth == 0:
		g.base *= 0.98
	default:
		g.base *= 1 - min(0.005, baseDecay*r.count)
	}
}

func (g *guard) move(p point, ceiling float64) {
	r := &g.round
	x := p.throughput()
	knee := min(x*g.base, p.slots)
	busy := knee*busyMargin + spare
	most := max(x*ceiling, busy)
	roomy := max(most, knee+roomSigmas*(math.Sqrt(knee)+1))
	standing := float64(r.low) + 1 - busy
	switch {
	case p.slots > most*(1+p.noise) && (standing > 0 || p.slots > roomy):
		if g.futile(p) {
			return
		}
		if p.slots < most*(1+confidence*p.noise) {
			most = (most + p.slots) / 2
		}
		g.limit, g.growth = min(g.limit, max(most, p.slots/4)), 0
	case !r.refused:
		if g.rounds == 1 {
			g.limit = min(g.limit, 2*roomy)
		}
		g.limit, g.growth, g.mark = max(g.limit, roomy), 0, point{}
	case standing > 0:
		if g.futile(p) {
			return
		}
		g.limit, g.growth = g.limit-shortenGain*min(standing, g.limit/2), 0
	case g.limit < roomy:
		step := max(2*g.growth, -standing*shortenGain*2, 0.1)
		if p.latency > g.base*busyMargin {
			step = -standing * shortenGain * 2
		}
		g.growth = min(step, g.limit)
		g.limit = min(g.limit+g.growth, roomy)
	default:
		g.limit += shortenGain * (roomy - g.limit)
		g.growth = 0
	}
	g.limit = max(g.limit, minLimit)
}

func (g *guard) futile(p point) bool {
	m := g.mark
	noise := confidence * math.Hypot(p.noise, m.noise)
	shed, gained := math.Log(m.slots/p.slots), math.Log(m.latency/p.latency)
	switch {
	case m.slots == 0 || shed < -0.05 || gained < -max(noise, 0.1) || gained > max(shed/2, noise, 0.1):
		g.mark, g.markLimit = p, g.limit
	case shed > 0.15 && gained < shed/2 && shed-gained > noise || g.limit <= minLimit && p.slots <= minLimit:
		g.base = p.latency
		g.limit = max(g.markLimit, g.limit*1.25)
		g.growth = g.limit / 8
		g.mark = point{}
		return true
	}
	return false
}
