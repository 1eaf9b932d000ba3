package policy

import (
	"cmp"
	"slices"
	"time"

	"github.com/flyball/flyball/internal/strictyaml"
)

// maxEvents caps a schedule, which is searched several times a second.
const maxEvents = 100

// Event is a planned change to a policy's rate or bounds. It is in force while all that it states holds:
// the time is from Start until End, and from From until To on one of Days.
type Event struct {
	Name string `json:"name"`
	Zone Zone   `json:"zone"`

	Start WallTime  `json:"start,omitzero"`
	End   WallTime  `json:"end,omitzero"`
	Days  []Weekday `json:"days,omitzero"`
	// A To that is not after From is on the next day.
	From TimeOfDay `json:"from,omitzero"`
	To   TimeOfDay `json:"to,omitzero"`

	// Those left out stay the policy's own.
	Rate    Rate `json:"rate,omitzero"`
	MinRate Rate `json:"min_rate,omitzero"`
	MaxRate Rate `json:"max_rate,omitzero"`
}

// At is the policy in force at a time. It has no schedule.
func (p *Policy) At(now time.Time) Policy { return p.during(p.EventAt(now)) }

// EventAt is the first event in the schedule that is in force, or nil.
func (p *Policy) EventAt(now time.Time) *Event {
	for i := range p.Schedule {
		if p.Schedule[i].covers(now) {
			return &p.Schedule[i]
		}
	}
	return nil
}

// during is the policy as an event changes it. A nil event changes nothing.
func (p *Policy) during(e *Event) Policy {
	then := *p
	then.Schedule = nil
	if e == nil {
		return then
	}
	if p.Adapt != nil {
		then.Adapt = new(*p.Adapt)
		then.Adapt.MinRate, then.Adapt.MaxRate = cmp.Or(e.MinRate, p.Adapt.MinRate), cmp.Or(e.MaxRate, p.Adapt.MaxRate)
	}
	switch rate := p.Rate.PerSecond(); {
	case !e.Rate.IsZero():
		then.Rate = e.Rate
	case p.Rate.IsZero(): // there is no rate to bring within the event's bounds
	case rate < e.MinRate.PerSecond():
		then.Rate = e.MinRate
	case rate > e.MaxRate.PerSecond() && !e.MaxRate.IsZero():
		then.Rate = e.MaxRate
	}
	return then
}

func (e *Event) covers(now time.Time) bool {
	clock := e.Zone.clock(now)
	if clock.Before(e.Start.clock) || !e.End.IsZero() && !clock.Before(e.End.clock) {
		return false
	}
	// Seen from its opening time, each window lies within the day that it opens on.
	since := clock.Add(-e.From.sinceMidnight)
	length := e.To.sinceMidnight - e.From.sinceMidnight
	if length <= 0 {
		length += day
	}
	return since.Sub(since.Truncate(day)) < length && (len(e.Days) == 0 || slices.Contains(e.Days, Weekday(since.Weekday())))
}

// schedule checks the events. It must run last, since it looks at whether the rest of the policy is sound.
func (c *checker) schedule() {
	if !c.fits("schedule", len(c.Schedule), maxEvents) {
		return
	}
	sound, names := len(c.Problems) == 0, firstUses{}
	for i := range c.Schedule {
		e, item := &c.Schedule[i], strictyaml.Index("schedule", i)
		c.Nest(item+".name", checkName(e.Name))
		if first, repeated := names.note(e.Name, i); repeated {
			c.Add(item+".name", "%s is already the name of schedule[%d]", strictyaml.Quote(e.Name), first)
		}
		c.Nest(item, e.checkTimes())
		// The rates of an unsound policy would repeat its mistakes for each event.
		if sound {
			c.Nest(item, c.checkRates(e))
		}
	}
}

func (e *Event) checkTimes() error {
	var problems strictyaml.Problems
	if e.Zone.IsZero() {
		problems.Add("zone", "is required; write, for example, zone: Europe/Paris or zone: UTC")
	}
	switch {
	case e.From.IsZero() != e.To.IsZero():
		problems.Add("", "from and to go together")
	case e.From.sinceMidnight == day:
		problems.Add("from", "must be before 24:00")
	case !e.From.IsZero() && e.From == e.To:
		problems.Add("to", "is the same as from; for whole days, give days alone")
	case e.Days != nil && len(e.Days) == 0:
		problems.Add("days", "is empty; leave it out for every day")
	case e.From.IsZero() && e.Days == nil && (e.Start.IsZero() || e.End.IsZero()):
		problems.Add("", "needs start and end or, to repeat, days or from and to")
	}
	if !e.End.IsZero() && !e.End.clock.After(e.Start.clock) {
		problems.Add("end", "%v is not after the start, %v", e.End, e.Start)
	}
	return problems.Err()
}

// checkRates holds the policy during an event to the rules of any other, so no agent will refuse it.
func (p *Policy) checkRates(e *Event) error {
	var problems strictyaml.Problems
	switch bounded := !e.MinRate.IsZero() || !e.MaxRate.IsZero(); {
	case !bounded && e.Rate.IsZero():
		problems.Add("", "needs at least one of rate, min_rate and max_rate")
	case bounded && p.Adapt == nil:
		problems.Add("", "min_rate and max_rate need a policy with adapt; a fixed limit has only a rate")
	case p.checkPeriod(e.Rate) != nil:
		problems.Nest("rate", p.checkPeriod(e.Rate))
	default:
		then := checker{Policy: new(p.during(e))}
		then.limits()
		if p.Adapt != nil {
			then.bounds()
		}
		for _, problem := range then.Problems {
			problems.Add("", "during this event, %s: %s", problem.Field, problem.Message)
		}
	}
	return problems.Err()
}
