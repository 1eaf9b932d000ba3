package limiter

import (
	"math"
	"time"
)

// round is the requests that finished since the guard last moved. Latencies are in seconds.
type round struct {
	start      time.Duration
	look       float64 // the count at which to see whether the round is over
	count      float64
	sum, sumSq float64
	slots      float64 // the sum of the numbers in flight when each was admitted, itself included
	others     float64 // the sum of the numbers left in flight when each finished
	low        int     // the fewest left in flight
	refused    bool
}

func newRound(now time.Duration) round { return round{start: now, look: 4, low: math.MaxInt} }

func (r *round) add(latency float64, slots, others int) {
	r.count++
	r.sum += latency
	r.sumSq += latency * latency
	r.slots += float64(slots)
	r.others += float64(others)
	r.low = min(r.low, others)
}

// point is where the service stood during a round.
type point struct {
	slots   float64 // in flight, as admitted requests found it
	latency float64 // their mean latency
	noise   float64 // the relative standard error of that mean
}

// throughput is Little's law. It pairs each latency with the load that caused it,
// so it is right even while the load is changing, and idle time does not dilute it.
func (p point) throughput() float64 { return p.slots / p.latency }

func (r *round) point(spread float64) point {
	return point{slots: r.slots / r.count, latency: max(r.sum/r.count, 1e-9), noise: spread / math.Sqrt(r.count)}
}

// spread is the latencies' standard deviation over their mean.
func (r *round) spread() float64 {
	if r.sum == 0 {
		return 0
	}
	return math.Sqrt(max(0, r.sumSq*r.count/(r.sum*r.sum)-1) * r.count / (r.count - 1))
}

// residence is the time in flight for each completion. It exceeds the mean latency while
// work is piling up, when the requests that have finished are only the quick ones.
func (r *round) residence(now time.Duration) float64 {
	return r.others / r.count * (now - r.start).Seconds() / r.count
}
