package rank

import (
	"hash/maphash"
	"math"
	"time"

	"github.com/flyball/flyball/internal/rate"
	"github.com/flyball/flyball/limiter/internal/guard"
)

// rankMemory is how long a priority holds back capacity from lower ones after it was last seen.
const rankMemory = 30 * time.Second

// Ranking follows the priorities and tenants in one policy's traffic. The zero value is ready.
// It is not safe for concurrent use.
type Ranking struct {
	on      bool
	until   time.Duration             // when to switch off, if only plain requests arrive
	seen    [priorities]time.Duration // when each priority last came, plus one; zero for never
	deepest float64                   // the greatest depth that current traffic can have
	cutoff  float64                   // the depth at which the guard's cap applies unchanged
	spanned float64                   // deepest, when the cutoff was last used
	tenants *tenants
}

// Place is where a request stands among the others.
type Place struct {
	Depth    float64
	slots    [2]uint16 // the tenant's counters, if weighed
	priority uint8     // its index
	weighed  bool
}

// Outranks ignores small differences of depth, so that like tenants are served in order of arrival.
func (p Place) Outranks(other Place) bool {
	if p.priority != other.priority {
		return p.priority > other.priority
	}
	return p.Depth < other.Depth-tenantSpan/4
}

// Recorded returns the Place of a request that has been recorded once, which Record then ignores.
func (p Place) Recorded() Place {
	p.weighed = false
	return p
}

// On reports whether any request has lately had a tenant, or a priority other than Normal.
func (r *Ranking) On() bool { return r.on }

// Plain is Place for the usual case, that all traffic is alike. It reports false, and does nothing, for any other.
func (r *Ranking) Plain(p *Place, priority Priority, tenant string, now time.Duration) bool {
	if r.on || priority != Normal || tenant != "" {
		return false
	}
	p.priority, r.seen[Normal-Low] = uint8(Normal-Low), now+1
	return true
}

// Place notes a new request, and sets p, which is zero, to where it stands. Call Record once it has a verdict.
func (r *Ranking) Place(p *Place, priority Priority, tenant string, now time.Duration) {
	p.priority = uint8(priority.index())
	r.seen[p.priority] = now + 1
	if priority != Normal || tenant != "" {
		r.until = now + rankMemory
	}
	r.on = now < r.until
	if !r.on {
		r.tenants = nil
	}
	r.deepest = -1
	for i, seen := range r.seen {
		if seen != 0 && now-seen < rankMemory {
			r.deepest++
			if i > int(p.priority) {
				p.Depth++
			}
		}
	}
	if tenant != "" && r.tenants == nil {
		r.tenants = &tenants{seed: maphash.MakeSeed(), faded: now}
	}
	if r.tenants != nil {
		r.deepest += tenantSpan
		p.Depth += tenantSpan * r.tenants.weigh(tenant, p, now)
	}
}

// Record adds a request to its tenant's use.
func (r *Ranking) Record(p *Place, cost float64, refused bool) {
	if p.weighed && r.tenants != nil {
		r.tenants.record(p, cost, refused)
	}
}

// Headroom is how far past the guard's cap a request at this depth may go; below zero, it stops
// short. The cutoff drifts to whichever depth keeps the number in flight at the cap, so that
// favouring some requests does not lengthen the queue.
func (r *Ranking) Headroom(depth float64, g *guard.Guard, now time.Duration) float64 {
	if !r.on {
		r.cutoff, r.spanned = 0, 0
		return 0
	}
	return r.headroom(depth, g, now)
}

func (r *Ranking) headroom(depth float64, g *guard.Guard, now time.Duration) float64 {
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
	} else if pressed && draining == 0 {
		// The cutoff learns only while it is what decides the number in flight.
		r.cutoff = min(max(r.cutoff+drift*(room-1)/span, 0), r.deepest)
	}
	above := min(r.cutoff-depth, 1)
	if depth < 1 && above > 0 {
		span += draining // the highest rank need not wait for a queue that the others built
	}
	return span * above
}

// Reserve is the part of the allowance that a request at this depth must leave. before is a sliding
// window's count for the window before, which comes back steadily during this one.
func Reserve(m *rate.Meter, depth, before float64, now time.Duration) float64 {
	share := depth / (depth + 1)
	left, window := m.Window(now)
	if window == 0 {
		return share * m.Capacity() // free: a bucket refills just as fast when it is half full
	}
	// Pace the lower ranks through the window, or they would empty it at its start. The rest of the
	// margin is their head start, without which they would be refused then however light the load.
	spare := margin(m.Capacity())
	paced := min(1, 2*depth) * max(0, m.Capacity()-before-spare)
	return share*spare + paced*float64(left)/float64(window)
}

// ReserveSlots is how much of a fixed cap on requests in flight a request at this depth must leave.
func ReserveSlots(slots int, depth float64) int {
	return int(depth / (depth + 1) * margin(float64(slots)))
}

// margin covers the random bunching of arrivals, where holding back capacity wastes it.
func margin(capacity float64) float64 { return min(capacity, 4*math.Sqrt(capacity)) }
