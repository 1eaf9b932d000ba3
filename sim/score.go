package sim

import (
	"math"
	"math/bits"
	"time"

	"github.com/flyball/flyball/internal/quantile"
)

const (
	// judged is the fewest answers from which a 99th percentile is taken.
	judged = 100
	// tolerance is how far CPU or a backlog may be over its target.
	tolerance = 1.05
	cpuWindow = 10 // seconds
)

// score is what is kept in order to judge each second.
type score struct {
	answers, late int       // in this second
	recent        [2]uint64 // a bit for each of the latest answers, set if it was late
	cpu           [cpuWindow + 1]float64
	seconds       int
	before        Result // the counts a second ago
	latencies     latencies
	timeline      timeline
}

func (s *score) observe(latency time.Duration) {
	i := latencyIndex(latency)
	s.latencies[i]++
	s.timeline.open.latencies[i]++
}

func (s *score) judge(late bool) {
	s.answers++
	s.recent[1] = s.recent[1]<<1 | s.recent[0]>>63
	if s.recent[0] <<= 1; late {
		s.late++
		s.recent[0]++
	}
}

func (s *score) slow(idle bool) bool {
	if s.answers >= judged {
		return s.late*100 > s.answers
	}
	late := bits.OnesCount64(s.recent[0]) + bits.OnesCount64(s.recent[1]<<(128-judged))
	return late*100 > judged && (s.answers > 0 || !idle)
}

func (w *World) scoreSecond(time.Duration) {
	s, o := &w.score, w.objectives
	s.seconds++
	busy := 0.0
	for i := range w.instances {
		busy += w.CPUSeconds(i) / float64(len(w.instances))
	}
	copy(s.cpu[1:], s.cpu[:])
	s.cpu[0] = busy
	jobs := float64(w.drain())

	over := 0.0
	if o.P99 > 0 && !w.impossible() && s.slow(w.inFlight == 0) ||
		o.CPU > 0 && (busy-s.cpu[cpuWindow])/cpuWindow > o.CPU*tolerance ||
		o.Backlog > 0 && jobs > o.Backlog*tolerance {
		over = 1
		w.result.ViolationSeconds++
	}
	s.answers, s.late = 0, 0
	if s.timeline.most == 0 {
		return
	}
	status := w.limiter.Status()
	s.timeline.add(Point{
		At: float64(s.seconds - 1), Seconds: 1,
		Offered:  float64(w.result.Offered - s.before.Offered),
		Admitted: float64(w.result.Admitted - s.before.Admitted),
		Goodput:  float64(w.result.Good - s.before.Good),
		Capacity: w.service.capacity(), InFlight: float64(w.inFlight),
		Limit: status.Limit, InFlightCap: status.InFlightCap, Budget: status.Budget,
		CPU: busy - s.cpu[1], Backlog: jobs, Over: over,
		Reason: status.Reason, Signal: status.Signal,
	}, status.Acted)
	s.before = w.result
}

func (w *World) conclude() *Result {
	r := w.result
	r.Seconds = float64(w.score.seconds)
	r.P50, r.P99 = w.score.latencies.quantile(0.5), w.score.latencies.quantile(0.99)
	r.Timeline = w.score.timeline.points()
	return &r
}

// latencies is a histogram with 16 buckets to each doubling, from a microsecond to over an hour.
type latencies [16 * 32]int64

// firstLatency is the exponent and first four bits of the float64 1024, which is in nanoseconds.
const firstLatency = (1023 + 10) << 4

func latencyIndex(d time.Duration) int {
	return min(max(int(math.Float64bits(float64(d))>>48)-firstLatency, 0), len(latencies{})-1)
}

// quantile is in seconds, and is zero if there is nothing in the histogram.
func (l *latencies) quantile(q float64) float64 {
	var cumulative [len(l) + 1]quantile.Bucket
	count := 0.0
	for i, n := range l {
		count += float64(n)
		cumulative[i] = quantile.Bucket{Bound: math.Float64frombits(uint64(i+1+firstLatency)<<48) * 1e-9, Count: count}
	}
	if count == 0 {
		return 0
	}
	cumulative[len(l)] = quantile.Bucket{Bound: math.Inf(1), Count: count}
	return quantile.Of(q, cumulative[:])
}
