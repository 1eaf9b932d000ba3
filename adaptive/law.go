package adaptive

import (
	"math"
	"time"

	"github.com/flyball/flyball/internal/reason"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
)

const (
	// liftAfter is how long a rate that the policy does not state outlasts its last use. Load that
	// comes in waves finds it still in place, and does not have to overload the service to get it back.
	liftAfter = 10 * time.Minute
	// never is a time before any other, with room to subtract from.
	never = -time.Duration(math.MaxInt64 / 4)
)

// evidence is what the law sees at one tick.
type evidence struct {
	readings map[string]Reading
	fleet    tally
	override wire.Override
}

// law decides the setting of one policy, as the package's doc describes.
type law struct {
	setting  wire.Setting
	trackers map[string]*tracker
	admitted history

	started bool // it has taken a step
	resumed bool // from a published setting
	now     time.Duration
	// changed is when the rate last moved. Readings that reach back before it say nothing new.
	changed time.Duration
	// cut is when it last moved for any cause but a raise or easing: a cut, an edit or an override.
	cut time.Duration
	// needed is when the rate last held demand back, or a signal was last over its target.
	needed time.Duration
}

// newLaw starts a policy's law. If a setting was published before, by this controller or another,
// the law resumes from it; otherwise pass nil.
func newLaw(p policy.Policy, published *wire.Setting) *law {
	l := &law{setting: wire.Start(p), changed: never, cut: never}
	if published != nil {
		l.setting, l.resumed = *published, true
	}
	l.update(p)
	return l
}

// update applies an edited policy. The limit stays where the law had brought it, within the new
// bounds, unless the edit was to the rate itself or to what the rate is of.
func (l *law) update(p policy.Policy) {
	old := l.setting
	l.setting = wire.Start(p)
	if continues(&old, &p) {
		setLimit(&l.setting, l.bounded(limit(&old)))
	} else if p.Rate != old.Policy.Rate || !sameUnit(&p, &old.Policy) {
		l.trackers = nil // Trackers remember rates to go back to, which would undo the edit.
	}
	if p.Target() == old.Policy.Target() {
		l.setting.Budget = old.Budget
	}
	if l.started && l.setting.Rate != old.Rate {
		l.changed, l.cut = l.now, l.now
	}
	trackers := map[string]*tracker{}
	for _, signal := range p.Signals() {
		t := l.trackers[signal.Name]
		if t == nil || t.signal != signal {
			t = newTracker(signal)
		}
		trackers[signal.Name] = t
	}
	l.trackers = trackers
}

// continues reports whether the limit of an old setting carries over to an edited policy.
func continues(old *wire.Setting, edited *policy.Policy) bool {
	was := &old.Policy
	switch {
	case edited.Adapt == nil || !sameUnit(edited, was):
		return false
	case edited.Rate.IsZero():
		// What a signal called for stays until it is lifted. What was only written down goes at once.
		return limit(old) != startLimit(was)
	}
	return was.Rate == edited.Rate || pushed(edited, was) || pushed(was, edited)
}

// sameUnit reports whether two policies' rates are of the same thing: a fleet, an agent or a key.
func sameUnit(a, b *policy.Policy) bool { return a.Shared() == b.Shared() && a.Key == b.Key }

// pushed reports whether p's rate is just from's rate brought within p's bounds. A schedule that moves
// the bounds does that, and it is no edit of the rate.
func pushed(p, from *policy.Policy) bool {
	if p.Adapt == nil || !p.Key.IsZero() || from.Rate.IsZero() {
		return false
	}
	lowest, highest := p.Bounds()
	return p.Rate.PerSecond() == min(max(from.Rate.PerSecond(), lowest), highest)
}

// step makes one decision. now is the time since any fixed origin.
func (l *law) step(in evidence, now time.Duration) Decision {
	s := l.observe(in, now)
	d := Decision{Previous: l.setting.Rate, Reason: reason.Fixed}
	switch {
	case !in.override.Pin.IsZero() || in.override.Shadow:
		// Signals now answer to the override, and acting on them would wind the limit up or down.
		d.Reason = reason.Overridden
		l.changed, l.cut, l.needed = l.now, l.now, l.now
	case len(l.trackers) > 0:
		winner := l.poll(in.readings, s, &d)
		d.Reason = l.apply(l.lift(winner, s), s)
	}
	d.Setting = l.setting
	return d
}

// observe moves the law's time on, and sums up the evidence for the signals.
func (l *law) observe(in evidence, now time.Duration) *situation {
	if !l.started {
		l.started, l.now, l.needed = true, now, now
		if l.resumed {
			l.changed, l.cut = now, now // the controller before may have only just cut
		}
	}
	s := &situation{
		now: max(now, l.now), elapsed: max(now-l.now, 0), changed: l.changed, cut: l.cut,
		setting: &l.setting, rate: limit(&l.setting), admitted: &l.admitted,
		load: in.fleet.busiest, demand: demand(in.fleet.busiest),
	}
	l.now = s.now
	if l.setting.Policy.Shared() {
		l.setting.Census, s.load, s.demand = in.fleet.census, in.fleet.total, in.fleet.census.Demand
	}
	s.held = in.fleet.total.Throttled > 0 || s.delayed()
	s.timed = in.fleet.total.Throttled > 0 && !in.fleet.untimed
	l.admitted.add(s.admittedNow(), s.now)
	return s
}

// poll returns the lowest of the signals' proposals, and notes in d whose it is.
func (l *law) poll(readings map[string]Reading, s *situation, d *Decision) (winner proposal) {
	var worst float64
	for i, signal := range l.setting.Policy.Signals() {
		reading, found := readings[signal.Name]
		if !found {
			reading.Missing = "not read yet"
		}
		reading.Missing = reading.Fault()
		p := l.trackers[signal.Name].propose(reading, s)
		// Between equal proposals, the signal that is worse off gives the better explanation.
		pressure := math.Inf(1)
		if reading.Missing == "" {
			pressure = reading.Value / signal.Target
		}
		mine, best := p.ceiling(winner), winner.ceiling(p)
		if i == 0 || mine < best || mine == best && pressure > worst {
			winner, worst = p, pressure
			d.Signal, d.Reading, d.Target = signal.Name, reading, signal.Target
		}
	}
	return winner
}

// lift replaces a proposal to keep a rate that the policy does not state, once nothing has needed
// it for liftAfter. It was measured on a fleet and a mix of requests that may be long gone.
func (l *law) lift(p proposal, s *situation) proposal {
	if s.held || p.reason == reason.Cut || p.reason == reason.Trim {
		l.needed = s.now
	}
	start := startLimit(&l.setting.Policy)
	unneeded := (p.reason == reason.Steady || p.reason == reason.NotLoad) && s.now-l.needed >= liftAfter
	if unneeded && l.setting.Policy.Rate.IsZero() && s.rate != start {
		return proposal{start, reason.Lift}
	}
	return p
}

// apply moves the rate as far as its bounds allow, and returns the reason to show.
func (l *law) apply(p proposal, s *situation) reason.Reason {
	rate := l.bounded(p.rate)
	switch {
	case rate != s.rate:
		setLimit(&l.setting, rate)
		l.changed = s.now
		if p.reason == reason.Cut {
			l.cut = s.now
		}
		for _, t := range l.trackers {
			t.strategy.moved()
		}
	case p.reason == reason.Cut:
		return reason.AtMin
	case p.reason == reason.Raise:
		return reason.AtMax
	case p.reason == reason.Lift:
		return reason.Steady
	}
	return p.reason
}

// bounded brings a rate within the policy's bounds. A policy with no rate to start from has none at its upper bound.
func (l *law) bounded(rate float64) float64 {
	p := &l.setting.Policy
	lowest, highest := p.Bounds()
	switch {
	case math.IsNaN(rate):
		return limit(&l.setting)
	case rate >= highest && p.StartRate().IsZero():
		return math.Inf(1)
	}
	return min(max(rate, lowest), highest)
}
