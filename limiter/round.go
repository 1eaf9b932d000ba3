package limiter

import (
	"math"
	"time"
)

// moments sums latencies, in seconds.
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

// blend adds other, and lets the oldest fade so that about most are remembered.
func (m *moments) blend(other moments, most float64) {
	if m.count > 0 {
		m.scale(min(1, max(most-other.count, most/4)/m.count))
	}
	m.count, m.sum, m.sumSq = m.count+other.count, m.sum+other.sum, m.sumSq+other.sumSq
}

func (m *moments) scale(k float64) { m.count, m.sum, m.sumSq = m.count*k, m.sum*k, m.sumSq*k }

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
}

func newRound(now time.Duration) round { return round{start: now, look: 4, low: math.MaxInt} }

// point is where the service stood during a round.
type point struct {
	slots   float64 // in flight, as admitted requests found it
	latency float64 // their mean latency
	noise   float64 // the relative standard error of that mean
}

// throughput is Little's law. It pairs each latency with the load that caused it,
// so it is right even while the load is changing, and idle time does not dilute it.
func (p point) throughput() float64 { return p.slots / p.latency }

func (p point) margin() float64 { return math.Exp(confidence * p.noise) }

// residence is the time in flight for each completion. It exceeds the mean latency while
// work is piling up, when the requests that have finished are only the quick ones.
func (r *round) residence(now time.Duration) float64 {
	return r.others / r.all.count * (now - r.start).Seconds() / r.all.count
}
