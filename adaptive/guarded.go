package adaptive

import (
	"math"
	"time"

	"github.com/flyball/flyball/internal/builtin"
	"github.com/flyball/flyball/internal/reason"
	"github.com/flyball/flyball/policy"
)

const (
	// rateHeadroom keeps the rate clear of what the agents can use, so that the guard finds the edge.
	rateHeadroom = 1.15
	// leastBudget is a fraction of the target. A guard never starves its service, whatever the budget.
	leastBudget = 0.4
	// trimAim is a little under the target, so that one trim is enough.
	trimAim = 0.95
	// gentleStep raises the budget, or a rate that is already above demand.
	gentleStep = 1.25
	// Demand must have grown by this factor since p99 was last met to be blamed for missing it.
	grown = 1.25
	// A window holds few streams, so a handful of long prompts take first_token well over its target.
	// Only a miss by this factor is worth a cut.
	badFirstToken = 2.5
)

// guardedStrategy serves the built-in p99 and first_token. The guards hold latency within a few service times, long
// before a reading shows anything, so cutting the rate on a reading would only repeat what they did.
// The reading trims their budget instead, and the rate is kept out of their way.
type guardedStrategy struct {
	target  float64
	badMiss float64       // in targets
	trimmed time.Duration // when the budget last moved
	// shedding is whether the guards are refusing, and since is when they started or stopped.
	shedding bool
	since    time.Duration
	// asked is the load that gets past the rate to the guards, and calm what that was when p99 was
	// last met with the guards at rest.
	asked history
	calm  float64
	// outOfReach is whether p99 has been missed with the guards at rest, and never met.
	outOfReach bool
	rescue     rescue
}

func newGuardedStrategy(signal policy.Signal) *guardedStrategy {
	g := &guardedStrategy{target: signal.Target, badMiss: wellOver, trimmed: never}
	if signal.Name == builtin.FirstToken {
		g.badMiss = badFirstToken
	}
	return g
}

func (g *guardedStrategy) moved() {}

// blind needs no reading to raise the rate if the agents say that their guards are at work.
// Behind a gateway they are not, and the rate is all that protects the service.
func (g *guardedStrategy) blind(s *situation) proposal {
	if p := makeRoom(s); p.reason == reason.Raise && s.timed && !g.rescue.open() {
		return p
	}
	return s.hold(reason.NoData)
}

func (g *guardedStrategy) propose(r Reading, s *situation) proposal {
	asked := s.load.Offered - s.load.Throttled
	if s.setting.Policy.Mode == policy.Shadow {
		// Refusals have no effect, so neither this reading nor any that reaches back to it judges the guards.
		g.trimmed, g.since = s.now, s.now
		return makeRoom(s)
	}
	g.observe(r, asked, s)
	lowered := g.trim(r, s)
	switch {
	case g.rescue.open():
		return g.rescue.propose(r, s, g.target)
	case r.Value <= g.target:
		return makeRoom(s)
	case lowered:
		return s.hold(reason.Trim)
	case !g.shedding || g.outOfReach:
		return standAside(s) // the service is slow with no overload
	case !s.saw(r, g.trimmed) || !s.saw(r, g.since):
		return s.hold(reason.Settling)
	case asked <= grown*g.calm:
		return standAside(s) // the service could take this load before, so something else has changed
	case r.Value <= g.badMiss*g.target || !s.saw(r, max(g.trimmed, g.since)+r.Window):
		// A cut is slow to undo, so it is for a bad miss that outlasts the start of an overload.
		return s.hold(reason.Guarding)
	}
	return g.rescue.begin(r, s)
}

// observe learns how the service does while its guards are at rest.
func (g *guardedStrategy) observe(r Reading, asked float64, s *situation) {
	if len(g.asked) == 0 || g.shedding != s.load.Shedding() {
		g.shedding, g.since = s.load.Shedding(), s.now
	}
	g.asked.add(asked, s.now)
	switch {
	case r.Value <= g.target:
		g.outOfReach = false
		if !g.shedding {
			g.calm = g.asked.mean(s.now-r.Age-r.Window, s.now-r.Age)
		}
	case g.calm == 0 && !g.shedding && s.saw(r, g.since) && !g.rescue.open():
		g.outOfReach = true
	}
}

// standAside is the proposal when p99 is over its target for some other cause than load. It lets
// a rate that was cut go back to where the policy starts, but no further.
func standAside(s *situation) proposal {
	if !s.held {
		return s.hold(reason.NotLoad)
	}
	return proposal{max(s.rate, startLimit(&s.setting.Policy)), reason.NotLoad}
}

// makeRoom raises a rate that refuses what the guards would admit.
func makeRoom(s *situation) proposal {
	wanted := rateHeadroom*s.demand + 3*math.Sqrt(s.demand) // clear of chance bunching too
	if s.perKey() {
		wanted = s.rate * maxStep
	}
	doubled := s.rate * math.Pow(maxStep, min(s.elapsed.Seconds(), 2))
	switch {
	case s.load.Shedding() && (!s.held || s.rate > nearlyAll*wanted || s.perKey()):
		return s.hold(reason.Guarding)
	case s.load.Shedding():
		return proposal{min(doubled, wanted), reason.Raise}
	case s.held && s.rate < nearlyAll*maxStep*wanted:
		// Bunched arrivals are refused at a rate above their mean, so go beyond it if need be.
		return proposal{min(doubled, max(wanted, min(gentleStep*s.rate, maxStep*wanted))), reason.Raise}
	}
	return s.hold(reason.Steady)
}

// trim moves the budget once for each window of evidence. It reports whether it lowered it.
func (g *guardedStrategy) trim(r Reading, s *situation) bool {
	if !s.saw(r, g.trimmed) {
		return false
	}
	budget := time.Duration(s.setting.Budget).Seconds()
	next := budget
	switch {
	case r.Value > g.target && s.load.Shed() > 0:
		next = max(budget*trimAim*g.target/r.Value, leastBudget*g.target)
	case r.Value < roomy*g.target:
		next = min(budget*gentleStep, g.target)
	}
	if math.Abs(next-budget) < 0.001*budget {
		return false
	}
	s.setting.Budget, g.trimmed = policy.Duration(math.Round(next*1e9)), s.now
	return next < budget
}
