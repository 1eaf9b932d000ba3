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
	violations    int    // seconds over an objective
	before        Counts // a second ago
	unscored      Counts // at Scenario.ScoreFrom
	latencies     latencies
	timeline      timeline
}

func (s *score) observe(latency time.Duration) {
	i := latencyIndex(latency)
	s.latencies[i]++
	s.timeline.open.latencies[i]++
}

// judge counts an answer or a failure against the p99 objective.
func (s *score) judge(late bool) {
	s.answers++
	s.recent[1] = s.recent[1]<<1 | s.recent[0]>>63
	s.recent[0] <<= 1
	if late {
		s.late++
		s.recent[0]++
	}
}

// slow reports whether over 1% of the second's answers were late or, if it had too few, of the latest.
func (s *score) slow(idle bool) bool {
	if s.answers >= judged {
		return s.late*100 > s.answers
	}
	late := bits.OnesCount64(s.recent[0]) + bits.OnesCount64(s.recent[1]<<(128-judged))
	return late*100 > judged && (s.answers > 0 || !idle)
}

func (w *World) scoreSecond(time.Duration) {
	w.seconds++
	var whole Point
	var counts Counts
	for _, e := range w.endpoints {
		p := w.judgeSecond(e)
		w.record(&e.score, p, e.counts, func() Status { return w.statusOf(e) })
		whole.InFlight += p.InFlight
		whole.CPU, whole.Backlog, whole.Over = max(whole.CPU, p.CPU), max(whole.Backlog, p.Backlog), max(whole.Over, p.Over)
		counts.add(e.counts, 1)
	}
	if len(w.endpoints) > 1 {
		w.record(&w.total, whole, counts, w.limiter.Status)
	}
}

// judgeSecond gives an endpoint's levels at the end of a second, and whether it was over an objective.
func (w *World) judgeSecond(e *endpoint) Point {
	s, o := &e.score, e.objectives
	busy := 0.0
	for i := range e.instances {
		busy += e.instances[i].cpuSeconds(w.now) / float64(len(e.instances))
	}
	copy(s.cpu[1:], s.cpu[:])
	s.cpu[0] = busy
	p := Point{Capacity: e.service.capacity(), InFlight: float64(e.inFlight), CPU: busy - s.cpu[1]}
	if e == w.main {
		p.Backlog = float64(w.drain())
	}
	if o.P99 > 0 && s.slow(e.inFlight == 0) ||
		o.CPU > 0 && (busy-s.cpu[cpuWindow])/cpuWindow > o.CPU*tolerance ||
		o.Backlog > 0 && p.Backlog > o.Backlog*tolerance {
		p.Over = 1
	}
	s.answers, s.late = 0, 0
	return p
}

func (w *World) statusOf(e *endpoint) Status {
	if w.flyball != nil {
		return w.flyball.of(e).currentStatus()
	}
	return w.limiter.Status()
}

// record adds a second to a score. The status is asked for only if there is a timeline.
func (w *World) record(s *score, p Point, counts Counts, status func() Status) {
	s.violations += int(p.Over)
	if w.now <= w.scenario.ScoreFrom {
		s.unscored, s.violations, s.latencies = counts, 0, latencies{}
	}
	if s.timeline.most == 0 {
		return
	}
	p.At, p.Seconds = float64(w.seconds-1), 1
	p.Offered = float64(counts.Offered - s.before.Offered)
	p.Admitted = float64(counts.Admitted - s.before.Admitted)
	p.Goodput = float64(counts.Good - s.before.Good)
	now := status()
	p.Limit, p.InFlightCap, p.Budget = now.Limit, now.InFlightCap, now.Budget
	p.Reason, p.Signal, p.Guard, p.GuardReason = now.Reason, now.Signal, now.Guard, now.GuardReason
	s.timeline.add(p, now.Acted)
	s.before = counts
}

func (s *score) outcome(endpoint string, counts Counts, inFlight int) Outcome {
	counts.add(s.unscored, -1)
	return Outcome{
		Endpoint: endpoint, Counts: counts, Unfinished: int64(inFlight), ViolationSeconds: s.violations,
		P50: s.latencies.quantile(0.5), P99: s.latencies.quantile(0.99), Timeline: s.timeline.points(),
	}
}

func (w *World) conclude() *Result {
	r := w.result
	r.Seconds = float64(max(0, w.seconds-int(w.scenario.ScoreFrom/time.Second)))
	if len(w.endpoints) == 1 {
		r.Outcome = w.main.score.outcome("", w.main.counts, w.main.inFlight)
		return &r
	}
	var counts Counts
	inFlight := 0
	for _, e := range w.endpoints {
		r.Endpoints = append(r.Endpoints, e.score.outcome(e.part.Name, e.counts, e.inFlight))
		counts.add(e.counts, 1)
		inFlight += e.inFlight
	}
	r.Outcome = w.total.outcome("", counts, inFlight)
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
