package guard

import (
	"math"
	"time"
)

const (
	// A round lasts until its mean is known to precision, within these counts, and for at least shortestRound.
	precision, leastCount, mostCount = 0.075, 30, 250
	shortestRound                    = 0.01
	// It ends after as few as surpriseCount answers, if they are confidence standard errors from the estimate.
	surpriseCount, confidence = 4, 3
	// paceRounds are averaged: few, so that a change too small to be a surprise is still followed.
	paceRounds = 2
	// scatterGain is the weight of one round in the scatter.
	scatterGain = 0.1
	// Throughput counts as proven less provenSigmas standard errors, since the best of many rounds is lucky.
	provenSigmas = 1.5
	// usualOver is how many targets the usual load is averaged over, so that it outlasts the start of a slowdown.
	usualOver = 20

	// The slowest requests are taken to be tailSigmas above the mean, and are aimed at tailSlack times the budget.
	tailSigmas, tailSlack = 5, 1.15
	// That overstates a tail that has an end, such as a cache's misses, and would keep a healthy service
	// refusing. So while under leewayShare of answers reach leewayAt of the budget, the ceiling rises
	// by leewayGain for each, to at most exp(mostLeeway) times.
	leewayShare, leewayAt, leewayGain, mostLeeway = 0.005, 0.6, 0.002, 1
	// The mean is kept under ceilingShare of the budget however tight the tail, so that losing half
	// the capacity does not break the objective.
	ceilingShare = 0.45

	// A round under unqueued times the baseline may have had no queue, and one under starved times it had none.
	unqueued, starved = 1.1, 1.05
	// firstGrowth is the first of a run of raises, each twice the last ("capacity-gained").
	firstGrowth = 0.08
)

// service is what has been learned of the service.
type service struct {
	baseline baseline
	pace     estimate
	// scatter is the spread that would explain how much pace has varied between rounds. It exceeds that
	// of latencies when one slow request holds up many.
	scatter float64
	shape   moments // of recent latencies, each relative to its round's mean
	// usual is the answers a second in calm, weighted by time. proven is the most throughput since the last probe.
	usual  estimate
	proven float64
	// leeway is the logarithm of how much the ceiling has proved too cautious.
	leeway float64
	// growth is the last of a run of raises, as a fraction of the throughput, or zero.
	growth float64

	// latency is the last round's mean. steadyCrowd is its mean in flight, if that was calm and not growing.
	latency, steadyCrowd float64
	// recent is the mean of the last few answers, and lately of the last few that found no queue ahead of them.
	recent, lately float64

	// derive sets these.
	knee float64
	few  float64 // the most in flight that a request may find, and count as meeting no queue
	// reach is the target or, if the service misses that with no queue, one that it meets with room for bursts.
	reach float64
}

func (s *service) throughput() float64 {
	if s.pace.weight == 0 {
		return 0
	}
	return 1 / s.pace.value
}

// derive works out what each request needs to know.
func (s *service) derive(target float64) {
	b := &s.baseline
	s.knee = max(1, s.throughput()*b.value)
	s.few = s.knee
	if b.young() {
		// Under a knee that is far too low, no request would ever be quiet enough to correct it.
		s.few = max(s.knee, s.steadyCrowd)
	}
	s.reach = target
	if b.outOfReach() {
		s.reach = max(target, 3*b.tail(b.upper()))
	}
}

// answered takes one answer, which left so many in flight. It reports whether the request met no queue.
func (s *service) answered(latency float64, p Place, left int) (quiet bool) {
	const recentMemory, latelyMemory = 8, 3
	s.recent += (latency - s.recent) * (1.0 / recentMemory)
	if float64(p.crowd) > s.few {
		return p.probe != 0
	}
	s.lately += (latency - s.lately) * (1.0 / latelyMemory)
	// Where requests share cores, a crowd that forms later slows a request down too.
	return p.probe != 0 || float64(left) <= 1.5*s.few+2
}

// queueing reports whether the last few answers have clearly waited, for a part of the target that matters.
func (s *service) queueing() bool {
	const clearly, matters = 1.7, 0.05
	return s.recent > (clearly+s.baseline.spread())*s.baseline.upper()+matters*s.reach
}

// ceiling is the mean latency at which the slowest requests just fit a budget. It takes load to
// stretch every request alike, as sharing a core does. A queue is kinder, and as one forms the
// spread falls and the ceiling rises to match.
func (s *service) ceiling(budget float64) float64 {
	return budget * min(ceilingShare, math.Exp(s.leeway)*tailSlack/(1+tailSigmas*s.shape.spread()))
}

// learnTail takes the latency of a request that was admitted under the ceiling's cap.
func (s *service) learnTail(latency, budget float64) {
	s.leeway += leewayGain
	if latency > leewayAt*budget {
		s.leeway -= leewayGain / leewayShare
	}
	s.leeway = min(max(s.leeway, 0), mostLeeway)
}

// spread is how uncertain one answer is as a measure of pace. A queue evens latencies out without
// making their mean any surer, so the widest estimate counts.
func (s *service) spread() float64 {
	const least = 0.1 // no real service is steadier
	return max(s.baseline.spread(), s.shape.spread(), s.scatter, least)
}

// enough is how many answers a round needs, unless they are a surprise.
func (s *service) enough() float64 {
	root := s.spread() / precision
	return min(max(root*root, leastCount), mostCount)
}

// conclusive reports whether a round has shown enough to be learned from.
func (s *service) conclusive(r *round, now time.Duration) bool {
	switch {
	case s.pace.weight == 0:
		return true
	case r.all.count < surpriseCount || (now-r.start).Seconds() < max(r.all.mean(), shortestRound):
		return false
	}
	return r.all.count >= min(s.enough(), s.pace.weight) || s.surprising(r)
}

func (s *service) surprising(r *round) bool {
	return s.pace.weight > 0 && math.Abs(s.pace.surprise(r.pace(), r.all.count, s.spread())) > confidence
}

// learn takes in a round that has ended.
func (s *service) learn(r *round, overloaded bool, target float64) {
	s.latency = r.all.mean()
	if !s.surprising(r) { // or it mixes the latencies of before and after a change
		s.shape.blend(r.all.relative(s.latency), mostCount)
	}
	s.baseline.learn(r, s.spread(), !overloaded, target)
	if overloaded {
		s.learnOverloaded(r)
		return
	}
	s.learnPace(r)
	s.growth, s.steadyCrowd = 0, 0
	if crowd := r.crowd / r.all.count; r.left <= 1.3*crowd+2 {
		s.steadyCrowd = crowd
	}
	if elapsed := (r.end - r.start).Seconds(); elapsed > 0 {
		s.usual.blend(r.all.count/elapsed, elapsed, usualOver*target)
	}
}

func (s *service) learnOverloaded(r *round) {
	// With no queue the service may be able to do more than it was sent, so a slow pace proves nothing.
	if s.latency >= unqueued*s.baseline.upper() || r.pace() < s.pace.value || s.pace.weight == 0 {
		s.learnPace(r)
	}
	if r.refused == 0 || s.latency >= starved*s.baseline.value {
		s.growth = 0
		return
	}
	// Refusing with no queue: the cap may be far too low.
	s.growth = min(max(2*s.growth, firstGrowth), 1)
	s.pace = estimate{s.pace.value / (1 + s.growth), min(s.pace.weight, s.enough()/2)}
}

func (s *service) learnPace(r *round) {
	spread, surprising := s.spread(), s.surprising(r)
	if s.pace.weight > 0 {
		// A mean deviation, which a real change does not swell as it would a variance.
		seen := math.Sqrt(math.Pi/2) * math.Abs(s.pace.surprise(r.pace(), r.all.count, 1))
		s.scatter += scatterGain * (min(seen, confidence*spread) - s.scatter)
	}
	if surprising {
		s.pace.weight = 0
	}
	s.pace.blend(r.pace(), r.all.count, paceRounds*s.enough())
	// A round with idle time holds a refill, whose crowd is partly a guess.
	if s.pace.weight >= s.enough() && r.idle < 2*idleShare*r.all.count {
		s.proven = max(s.proven, s.throughput()/(1+provenSigmas*spread/math.Sqrt(s.pace.weight)))
	}
}

// guessBaseline is for an overload soon after the start ("start-overloaded"). Only the quickest
// requests have been answered, so the guard errs on the high side until a probe has measured.
func (s *service) guessBaseline(budget float64) {
	b := &s.baseline
	if b.weight > 0 {
		b.estimate = estimate{max(b.value, min(s.latency, s.ceiling(budget))), 1}
	}
}

// probed takes the latencies that a probe measured.
func (s *service) probed(cohort moments) {
	rose := s.baseline.probed(cohort)
	if rose && s.usual.value > s.throughput() {
		// The cap was cut in vain, and held throughput down with it ("slow-dependency-over").
		s.pace = estimate{1 / s.usual.value, 1}
	}
	s.proven = s.throughput()
}
