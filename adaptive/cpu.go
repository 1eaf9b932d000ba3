package adaptive

import "github.com/flyball/flyball/internal/reason"

const (
	// cpuAim is a part of the target. CPU answers to the rate so closely that it needs little margin.
	cpuAim = 0.99
	// cpuBand is how far under its aim CPU may rest, so that noise alone does not move the rate.
	cpuBand = 0.01
	// CPU that is pegged reads the same however far over its capacity the service is.
	pegged = 0.97
	// worthRaising is the least raise that is made before a window has seen the present rate.
	worthRaising = 1.05
)

// cpuStrategy takes CPU to be in proportion to the admitted rate, so it has nothing to learn.
type cpuStrategy struct {
	target  float64
	episode episode
}

func (c *cpuStrategy) blind(s *situation) proposal { return s.hold(reason.NoData) }

func (c *cpuStrategy) moved() {}

// propose scales the admitted rate by how far CPU is from its aim.
func (c *cpuStrategy) propose(r Reading, s *situation) proposal {
	if !s.saw(r, s.changed) {
		return c.settle(r, s)
	}
	admitted := s.admittedBehind(r)
	step := c.scale(r) - 1
	if r.Value > pegged && c.episode.open() {
		step *= 2 // a cut has not been enough, and the reading cannot say by how much
	}
	wanted := admitted * (1 + step)
	switch {
	case c.episode.futile(r.Value, admitted, c.target, s):
		return c.episode.giveUp(s)
	case r.Value > c.target:
		c.episode.begin(r.Value, admitted, s)
		return s.cutTo(wanted, admitted)
	case !s.held:
		return s.hold(reason.Steady)
	case r.Value > (cpuAim-cpuBand)*c.target || wanted <= s.rate:
		return s.hold(reason.AtTarget)
	}
	return s.raiseTo(wanted, admitted)
}

// scale is the factor on the admitted rate that would bring a reading to its aim.
func (c *cpuStrategy) scale(r Reading) float64 {
	return cpuAim * c.target / max(r.Value, c.target/10) // near idle, CPU is mostly overhead
}

// settle is the proposal while the window spans several rates. Since CPU is in proportion to their
// mean, it can still show room, or show that a rate which keeps easing has gone too far.
func (c *cpuStrategy) settle(r Reading, s *situation) proposal {
	at := s.now - r.Age
	admitted := s.admittedDuring(r)
	if r.Value > wellOver*c.target && s.risenSinceCut(r) {
		return s.cutTo(admitted*c.scale(r), admitted)
	}
	latest := s.admitted.mean(at-r.Interval, at)
	wanted := min(admitted, latest) * c.scale(r)
	if s.held && at > s.changed+r.Interval/2 && wanted > worthRaising*s.rate {
		return s.raiseTo(wanted, latest)
	}
	return s.hold(reason.Settling)
}
