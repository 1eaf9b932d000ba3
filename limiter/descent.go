package limiter

import "math"

// descent is a run of cuts, with the point that they are compared with.
type descent struct {
	from  point
	inUse float64 // before the cuts that have yet to show any effect
}

// deepen moves the comparison to the requests admitted just before the first cut, when the most were in flight.
func (d *descent) deepen(r *round, p point) {
	if n := r.stale.count; d.from.slots > 0 && n >= 4 && r.staleSlots/n > d.from.slots {
		d.from = point{r.staleSlots / n, r.stale.mean(), p.noise * math.Sqrt(r.all.count/n)}
		d.inUse = max(d.inUse, d.from.slots)
	}
}

// futile reports whether far fewer are in flight than at the start of the descent, with latency no
// better. Agents that share a dependency all cut on seeing it slow, so they reach the same answer.
func (d *descent) futile(p point, inUse float64) (before point, futile bool) {
	noise := confidence * math.Hypot(p.noise, d.from.noise)
	shed, gained := math.Log(d.from.slots/p.slots), math.Log(d.from.latency/p.latency)
	switch {
	case d.from.slots == 0 || gained > max(shed/2, noise, 0.1):
		*d = descent{p, inUse}
	case shed < -0.1 || gained < -max(noise, 0.1):
		d.from = p // things were still getting worse
	case shed > 0.5 && gained < shed/3 && shed-gained > noise:
		before = d.from
		before.slots = d.inUse
		*d = descent{}
		return before, true
	}
	return point{}, false
}
