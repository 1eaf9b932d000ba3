package limiter

import (
	"hash/maphash"
	"math"
	"time"

	"github.com/flyball/flyball/limiter/internal/guard"
)

const (
	// A priority holds back capacity from lower ones for this long after it was last seen.
	rankMemory = 30 * time.Second
	// tenantSpan is how far the heaviest tenant sinks: less than a whole priority.
	tenantSpan = 0.96
	// refusedWeight counts refusals towards a tenant's use. At 0 a tenant that floods looks like one
	// that keeps to its share; at 1 the heavier of two floods gets nothing.
	refusedWeight = 0.25
	// A tenant that weighs less than this is not held back at all: it has under half the use of the heaviest.
	ordinary    = 0.1
	tenantSlots = 1024
)

// ranking orders requests under overload. A request's depth is the number of higher priorities
// seen lately, plus up to tenantSpan for a heavy tenant. The deeper a request, the more room it must
// leave for others. While all traffic is alike every depth is zero, and nothing is held back.
type ranking struct {
	on      bool
	until   time.Duration             // when to switch off, if only plain requests arrive
	seen    [priorities]time.Duration // when each priority last came, plus one; zero for never
	deepest float64                   // the greatest depth that current traffic can have
	cutoff  float64                   // the depth at which the guard's cap applies unchanged
	spanned float64                   // deepest, when the cutoff was last used
	tenants *tenants
}

// tenants is a count-min sketch of what each tenant has asked for lately, within its priority.
type tenants struct {
	seed            maphash.Seed
	use             [2][tenantSlots]float64
	total, heaviest [priorities]float64
	lightest        [priorities]float64 // over the last thousand requests or so, as a fraction of the heaviest
	faded           time.Duration
	sinceFade       int
}

type place struct {
	depth    float64
	priority int
	slots    [2]*float64 // the tenant's counters, if tenants are in use
}

func (r *ranking) place(req *Request, now time.Duration) place {
	p := place{priority: req.Priority.index()}
	r.seen[p.priority] = now + 1
	if req.Priority != Normal || req.Tenant != "" {
		r.until = now + rankMemory
	}
	if r.on = now < r.until; !r.on {
		r.tenants = nil
	}
	r.deepest = -1
	for i, seen := range r.seen {
		if seen != 0 && now-seen < rankMemory {
			r.deepest++
			if i > p.priority {
				p.depth++
			}
		}
	}
	if req.Tenant != "" && r.tenants == nil {
		r.tenants = &tenants{seed: maphash.MakeSeed(), faded: now}
	}
	if r.tenants != nil {
		r.deepest += tenantSpan
		p.depth += tenantSpan * r.tenants.weigh(req.Tenant, &p, now)
	}
	return p
}

// weigh is 1 for the heaviest tenant of a priority and 0 for one that is idle or alone.
func (t *tenants) weigh(name string, p *place, now time.Duration) float64 {
	// Slow traffic needs longer to show who is heavy.
	if age := now - t.faded; age > time.Second && t.sinceFade > 200 || age > rankMemory {
		t.fade()
		t.faded, t.sinceFade = now, 0
	}
	t.sinceFade++
	hash := maphash.String(t.seed, name) + uint64(p.priority)*(1<<32+1)
	p.slots = [2]*float64{&t.use[0][hash%tenantSlots], &t.use[1][hash>>32%tenantSlots]}
	use := min(*p.slots[0], *p.slots[1])
	if use >= 0.99*t.total[p.priority] {
		return 0
	}
	// The cube keeps ordinary tenants together at the top, well clear of one that floods.
	ratio := min(1, use/t.heaviest[p.priority])
	// While all are alike, within chance, none is held back.
	lightest := &t.lightest[p.priority]
	*lightest = min(ratio, *lightest+0.001)
	return max(0, ratio*ratio*ratio-ordinary) / (1 - ordinary) * min(max((0.7-*lightest)/0.3, 0), 1)
}

func (t *tenants) fade() {
	for _, counters := range [][]float64{t.use[0][:], t.use[1][:], t.total[:], t.heaviest[:]} {
		for i := range counters {
			counters[i] /= 2
		}
	}
}

func (r *ranking) record(p place, cost float64, refused bool) {
	t := r.tenants
	if t == nil || p.slots[0] == nil {
		return
	}
	if refused {
		cost *= refusedWeight
	}
	*p.slots[0] += cost
	*p.slots[1] += cost
	t.total[p.priority] += cost
	t.heaviest[p.priority] = max(t.heaviest[p.priority], min(*p.slots[0], *p.slots[1]))
}

// headroom is how far past the guard's cap a request at this depth may go; below zero, it stops
// short. The cutoff drifts to whichever depth keeps the number in flight at the cap, so that
// favouring some requests does not lengthen the queue.
func (r *ranking) headroom(depth float64, g *guard.Guard, now time.Duration) float64 {
	if !r.on {
		r.cutoff, r.spanned = 0, 0
		return 0
	}
	// A higher priority that has just appeared makes all the others deeper, and must not put them beyond the cutoff.
	if grown := r.deepest - r.spanned; grown > (1+tenantSpan)/2 && depth < 1 {
		r.cutoff += grown
	}
	r.spanned = r.deepest
	const drift = 0.02    // per request: settles within a few hundred
	span := g.Size() + 16 // a burst of 16 more than finish is rare even when the cap is tiny
	draining := g.Draining(now)
	if room, pressed := g.Room(); g.Calm() {
		r.cutoff = r.deepest
	} else if pressed && draining == 0 { // or the number in flight is off the cap by no fault of the cutoff
		r.cutoff = min(max(r.cutoff+drift*(room-1)/span, 0), r.deepest)
	}
	above := min(r.cutoff-depth, 1)
	if depth < 1 && above > 0 {
		span += draining // the highest rank need not wait for a queue that the others built
	}
	return span * above
}

// reserve is the part of the allowance that a request at this depth must leave. before is a sliding
// window's count for the window before, which comes back steadily during this one.
func (r *rule) reserve(depth, before float64, now time.Duration) float64 {
	share := depth / (depth + 1)
	if r.window == 0 {
		return share * r.capacity // free: a bucket refills just as fast when it is half full
	}
	// Pace the lower ranks through the window, or they would empty it at its start. The rest of the
	// margin is their head start, without which they would be refused then however light the load.
	spare := margin(r.capacity)
	paced := min(1, 2*depth) * max(0, r.capacity-before-spare)
	return share*spare + paced*float64(r.windowLeft(now))/float64(r.window)
}

// reservedSlots is how much of a fixed cap a request at this depth must leave.
// With a queue there is no need: the next free slot goes to the highest rank.
func reservedSlots(c *config, depth float64) int {
	if depth == 0 || c.QueueSize > 0 {
		return 0
	}
	return int(depth / (depth + 1) * margin(float64(c.Concurrency)))
}

// margin covers the random bunching of arrivals, where holding back capacity wastes it.
func margin(capacity float64) float64 { return min(capacity, 4*math.Sqrt(capacity)) }
