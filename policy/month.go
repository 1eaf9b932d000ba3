package policy

import (
	"errors"
	"fmt"

	"github.com/flyball/flyball/limiter"
)

// followsCalendar reports whether the policy counts in months, or in the days of a zone.
func (p *Policy) followsCalendar() bool {
	return p.Rate.Period == Month || p.Rate.Period == day && !p.Zone.IsZero()
}

// AlgorithmInForce is Algorithm, except that a calendar's months and days are fixed windows without saying so.
func (p *Policy) AlgorithmInForce() limiter.Algorithm {
	if p.followsCalendar() {
		return limiter.FixedWindow
	}
	return p.Algorithm
}

// checkPeriod says why a rate cannot take the place of the policy's own, for a key or for a time, if it cannot.
func (p *Policy) checkPeriod(other Rate) error {
	oneWindow := p.followsCalendar() || len(p.Plans) > 0 && p.Algorithm.Windowed()
	switch {
	case other.IsZero() || other.Period == p.Rate.Period:
	case oneWindow:
		return fmt.Errorf("%v must have the period of the policy's rate, %v, since both count in one window", other, p.Rate)
	case other.Period == Month:
		return errors.New("a rate by the month needs a policy whose own rate is by the month; write 30d for a rolling one")
	}
	return nil
}

func (c *checker) calendar() {
	if !c.followsCalendar() {
		if !c.Zone.IsZero() {
			c.Add("zone", "goes only with a rate by the month or the day, such as 1000/month or 100/d")
		}
		return
	}
	if c.Algorithm != "" && c.Algorithm != limiter.FixedWindow {
		c.Add("algorithm", "a calendar month or day is a fixed_window; for %s, write a period such as 30d, and no zone", c.Algorithm)
	}
	if c.Adapt != nil {
		c.Add("adapt", "cannot move a count for a calendar month or day; give it a policy of its own")
	}
}
