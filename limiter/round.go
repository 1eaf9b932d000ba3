package limiter

import (
	"math"
	"time"
)

// round is the requests that finished since the guard last moved.
type round struct {
	start   time.Duration
	look    float64 // the count at which to see whether the round is over
	all     moments
	quiet   moments // those that had no queue ahead of them
	slots   float64 // the sum of the numbers in flight when each was admitted, itself included
	others  float64 // the sum of the numbers left in flight when each finished
	low     int     // the fewest left in flight
	refused float64
	// Requests admitted before the last cut are kept apart.
	stale      moments
	staleSlots float64
	late       float64 // those that missed the target
}

func newRound(now time.Duration) round { return round{start: now, look: 4, low: math.MaxInt} }

func (r *round) add(latency float64, slots, others int, quiet, late bool) {
	r.all.add(latency)
	if late {
		r.late++
	}
	if quiet {
		r.quiet.add(latency)
	}
	r.slots += float64(slots)
	r.others += float64(others)
	r.low = min(r.low, others)
}

func (r *round) addStale(latency float64, slots int) {
	r.stale.add(latency)
	r.staleSlots += float64(slots)
}

func (r *round) overloaded() bool { return r.refused > overloadShare*r.all.count }

// point sums the round up, given the spread of recent latencies and of those with no queue.
// A queue evens latencies out without making their mean any surer, so the widest spread counts.
func (r *round) point(recent, unqueued float64, now time.Duration) point {
	p := point{slots: r.slots / r.all.count, latency: r.all.mean()}
	p.noise = max(recent, unqueued, r.all.spread(), 0.1) / math.Sqrt(r.all.count)
	if r.refused > 0 || r.low > 0 {
		// The more latencies vary, the more a round flatters: its slow requests are still running.
		p.latency += min(max(recent-0.3, 0), 1) * max(0, r.residence(now)-p.latency)
	}
	return p
}

// margin is the benefit of the doubt that the round's latency gets. Missed targets need no statistics.
func (r *round) margin(p point) float64 {
	if r.late >= 2+0.03*r.all.count {
		return min(p.margin(), 1.2)
	}
	return p.margin()
}

// residence is the time in flight for each completion. It exceeds the mean latency while
// work is piling up. It is bounded because the time between completions may have been idle.
func (r *round) residence(now time.Duration) float64 {
	return min(r.others/r.all.count*(now-r.start).Seconds()/(r.all.count+r.stale.count), 4*r.all.mean())
}

// point is where the service stood during a round.
type point struct {
	slots   float64 // in flight, as admitted requests found it
	latency float64 // their mean, in seconds
	noise   float64 // the relative standard error of that mean
}

// throughput is Little's law. It pairs each latency with the load that caused it,
// so it is right even while the load is changing, and idle time does not dilute it.
func (p point) throughput() float64 { return p.slots / p.latency }

// margin is the factor by which the true latency may differ.
func (p point) margin() float64 { return math.Exp(confidence * p.noise) }

// moments sums latencies.
type moments struct{ count, sum, sumSq float64 }

func (m *moments) add(latency float64) {
	m.count++
	m.sum += latency
	m.sumSq += latency * latency
}

func (m *moments) mean() float64 { return max(m.sum/m.count, 1e-9) }

// spread is the standard deviation over the mean.
func (m *moments) spread() float64 {
	if m.sum == 0 {
		return 0
	}
	return math.Sqrt(max(0, m.sumSq*m.count/(m.sum*m.sum)-1))
}

// over restates the latencies in a unit, so that those of different loads can be pooled.
func (m *moments) over(unit float64) moments {
	return moments{m.count, m.sum / unit, m.sumSq / (unit * unit)}
}

// blend adds other, and lets the oldest fade so that about most are remembered.
func (m *moments) blend(other moments, most float64) {
	keep := min(1, max(most-other.count, most/4)/max(m.count, 1))
	*m = moments{m.count*keep + other.count, m.sum*keep + other.sum, m.sumSq*keep + other.sumSq}
}
