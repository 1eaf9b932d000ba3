package adaptive

import (
	"time"

	"github.com/flyball/flyball/internal/reason"
)

const (
	// rescueCut takes the rate just under what the service was finishing, so that its queue drains.
	rescueCut = 0.85
	// rescueRaise is small because latency gives no warning before the queue is back.
	rescueRaise = 1.04
	// p99 must be under this part of its target before the budget or a rescue's rate goes up.
	roomy = 0.75
)

// rescue holds p99 by the rate, where the guards cannot. No guard goes under a least cap, and the
// least caps of many agents can add up to more than a dependency that they share can take.
// The zero value means that there is none.
type rescue struct {
	rate     float64       // the limit before it
	capacity float64       // what the guards were admitting then
	held     time.Duration // when the rate last held demand back
	givenUp  bool
}

func (c *rescue) open() bool { return c.capacity > 0 }

// begin cuts the rate to just under what the guards are admitting.
func (c *rescue) begin(r Reading, s *situation) proposal {
	*c = rescue{rate: s.rate, capacity: s.admittedBehind(r), held: s.now}
	return s.cutTo(rescueCut*c.capacity, c.capacity)
}

// propose cuts again while p99 is missed, creeps up while it has room, and ends the rescue once the
// rate refuses nothing or has plainly failed.
func (c *rescue) propose(r Reading, s *situation, target float64) proposal {
	if s.held {
		c.held = s.now
	}
	before := max(c.rate, s.rate)
	switch {
	case r.Value <= target && (c.givenUp || s.saw(r, c.held)):
		*c = rescue{}
		return proposal{before, reason.Lift}
	case c.givenUp:
		return proposal{before, reason.NotLoad}
	case !s.saw(r, s.changed):
		return s.hold(reason.Settling)
	case r.Value < roomy*target && s.held:
		return proposal{rescueRaise * s.rate, reason.Raise}
	case r.Value <= target:
		return s.hold(reason.AtTarget)
	}
	admitted := s.admittedBehind(r)
	if admitted > c.capacity/maxStep {
		return s.cutTo(rescueCut*admitted, admitted)
	}
	// Half of capacity leaves no queue, so a p99 that is still over its target is out of reach.
	c.givenUp = true
	return proposal{before, reason.NotLoad}
}
