package adaptive

import (
	"math"
	"time"

	"github.com/flyball/flyball/policy"
)

const (
	// An agent whose guard refuses could use about this much more than it admits, were capacity to return.
	usableHeadroom = 1.3
	// rateHeadroom keeps the rate clear of what the agents can use, so that the guard finds the edge.
	rateHeadroom = 1.15
	// The rate follows the guards down once they have been refusing for this long.
	followAfter = 8 * time.Second
	// leastBudget is a fraction of the target. A guard never starves its service, whatever the budget.
	leastBudget = 0.4
)

// budgeter is the law's memory of the guards.
type budgeter struct {
	changed  time.Duration // when the budget last moved
	shedding time.Duration // for how long the guards have been refusing
	followed float64       // the rate before it followed them down
	healthy  float64       // the admitted rate when p99 was last within target
}

// shedding reports whether the guard refuses a material part of what the rate lets through.
func shedding(l policy.Load) bool { return shed(l) > 0.1*l.Admitted }

func shed(l policy.Load) float64 { return max(0, l.Offered-l.Admitted-l.Throttled) }

// demand is the part of a rate that an agent could put to use. Counting what its guard would refuse
// anyway would take rate from the agents that have room.
func demand(l policy.Load) float64 {
	if shedding(l) {
		return min(l.Offered, usableHeadroom*l.Admitted+1)
	}
	return l.Offered
}

// guarded is the proposal of the built-in p99. The guards hold latency within a few service times,
// long before a reading shows anything, so cutting the rate on a reading would only repeat what they
// did. The reading trims their budget instead, and the rate is cut only when that has run out.
func (t *tracker) guarded(r Reading, s *situation) proposal {
	b, rate, target := &t.budget, s.setting.Rate, t.signal.Target
	if b.shedding += s.elapsed; !shedding(s.load) {
		b.shedding = 0
	}
	trimmed := b.trim(r, target, s)
	if b.followed > rate && (b.shedding == 0 || s.held && s.load.Admitted > 0.85*rate) && t.episode.admitted == 0 {
		// Following the guards down was no verdict on the signal, so it is undone when they stop.
		return proposal{min(b.followed, rate*math.Pow(maxStep, min(s.elapsed.Seconds(), 2))), Restore}
	}
	if r.Value > target {
		exhausted := time.Duration(s.setting.Budget).Seconds() <= leastBudget*target*1.001 && b.seen(r, s)
		switch {
		case trimmed:
			return proposal{rate, Trim}
		case !exhausted:
			return proposal{rate, Settling}
		case b.shedding > r.Window+r.Age || t.episode.admitted > 0 || b.healthy > 0 && s.load.Admitted > 1.25*b.healthy:
			// Each guard sees only its own effect on a shared dependency. A cut tests them all at once.
			return t.steer(r, s)
		}
		return proposal{rate, NotLoad} // the guards found that refusing did not help
	}
	b.healthy, t.episode = s.admitted.mean(s.now-r.Age-r.Window, s.now-r.Age), episode{}

	wanted := rateHeadroom*s.demand + 3*math.Sqrt(s.demand) // clear of chance bunching too
	if s.perKey() {
		wanted = rate * maxStep
	}
	doubled := rate * math.Pow(maxStep, min(s.elapsed.Seconds(), 2))
	switch {
	case b.shedding > max(followAfter, time.Duration(10*target*1e9)) && rate > 1.2*wanted && !s.perKey():
		b.followed = max(b.followed, rate)
		return proposal{wanted, Guarding}
	case b.shedding > 0 && (!s.held || rate > wanted/1.1 || s.perKey()):
		return proposal{rate, Guarding}
	case b.shedding > 0:
		return proposal{min(doubled, wanted), Raise}
	case s.held && rate < maxStep*wanted/1.1:
		// Bunched arrivals are refused at a rate above their mean, so go beyond it if need be.
		return proposal{min(doubled, max(wanted, min(1.25*rate, maxStep*wanted))), Raise}
	}
	return proposal{rate, Steady}
}

func (b *budgeter) seen(r Reading, s *situation) bool {
	return s.now-r.Age-r.Window >= b.changed+reaction
}

// trim moves the budget once for each window of evidence. It reports whether it lowered it.
func (b *budgeter) trim(r Reading, target float64, s *situation) bool {
	if !b.seen(r, s) {
		return false
	}
	budget := time.Duration(s.setting.Budget).Seconds()
	next := budget
	switch {
	case r.Value > target:
		next = max(budget*max(0.95*target/r.Value, 0.75), leastBudget*target)
	case r.Value < 0.75*target:
		next = min(budget*1.25, target)
	}
	if math.Abs(next-budget) < 0.001*budget {
		return false
	}
	s.setting.Budget, b.changed = policy.Duration(math.Round(next*1e9)), s.now
	return next < budget
}
