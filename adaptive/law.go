package adaptive

import (
	"math"
	"time"

	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

// Tick is how often the controller steps each Law. The law's steps are per second, so a
// different tick changes only how promptly it acts.
const Tick = time.Second

// Law decides the setting of one policy. It is not safe for concurrent use.
type Law struct {
	setting  policy.Setting
	trackers map[string]*tracker
	admitted history

	started bool
	resumed bool
	now     time.Duration
	// changed is when the rate last moved. Readings that reach back before it say nothing new.
	changed time.Duration
	// cut is when it last moved in a way that may have answered a signal.
	cut time.Duration
}

// never is a time before any other, with room to subtract from.
const never = -time.Duration(math.MaxInt64 / 4)

// New starts a policy's law. If a setting was published before, by this controller or another,
// the law resumes from it; otherwise pass nil.
func New(p policy.Policy, published *policy.Setting) *Law {
	l := &Law{setting: p.Start(), changed: never, cut: never}
	if published != nil {
		l.setting, l.resumed = *published, true
	}
	l.Update(p)
	return l
}

// Update applies an edited policy. The limit stays where the law had brought it, within the new
// bounds, unless the edit was to the rate itself or to what the rate is of.
func (l *Law) Update(p policy.Policy) {
	old := l.setting
	l.setting = p.Start()
	continues := p.Adapt != nil && !restarts(&old.Policy, &p) && p.Shared() == old.Policy.Shared() && p.Key == old.Policy.Key
	if continues {
		l.setting.SetRate(l.bounded(old.Rate))
		if p.Target() == old.Policy.Target() {
			l.setting.Budget = old.Budget
		}
	}
	if l.started && l.setting.Rate != old.Rate {
		l.changed, l.cut = l.now, l.now
	}
	trackers := map[string]*tracker{}
	for _, s := range p.Signals() {
		if trackers[s.Name] = l.trackers[s.Name]; trackers[s.Name] == nil || trackers[s.Name].signal != s {
			trackers[s.Name] = newTracker(s)
		}
		// The rate to go back to after an overload must not undo the edit.
		if b := &trackers[s.Name].budget; continues {
			b.followed = min(b.followed, l.bounded(b.followed))
		} else {
			b.followed = 0
		}
	}
	l.trackers = trackers
}

// restarts reports whether the rate itself was edited. A schedule's bound that pushes it along does not count.
func restarts(old, edited *policy.Policy) bool {
	pushed := func(p, from *policy.Policy) bool {
		lowest, highest := p.Bounds()
		was, rate := from.Rate.PerSecond(), p.Rate.PerSecond()
		return p.Adapt != nil && p.Key.IsZero() && rate == min(max(was, lowest), highest)
	}
	return old.Rate != edited.Rate && !pushed(edited, old) && !pushed(old, edited)
}

// situation is what a signal needs to know to make its proposal.
type situation struct {
	now, elapsed, changed, cut time.Duration
	setting                    *policy.Setting
	// load is in the units of the rate. For a rate per key, only its proportions mean anything.
	load     policy.Load
	demand   float64
	admitted *history
	// held is whether the rate is refusing or delaying requests.
	held bool
}

// proposal is one signal's wish for the rate.
type proposal struct {
	rate   float64
	reason Reason
}

// ceiling is the highest rate that the proposal would accept from another signal. One with room to
// spare has no objection to easing back to the policy's rate.
func (p proposal) ceiling(other proposal) float64 {
	if p.reason == Steady && other.reason == Easing {
		return math.Inf(1)
	}
	return p.rate
}

// Step makes one decision. now is the time since any fixed origin.
func (l *Law) Step(in Input, now time.Duration) Decision {
	s := l.observe(in, now)
	d := Decision{Previous: l.setting.Rate, Reason: Fixed}
	switch {
	case !in.Override.Pin.IsZero() || in.Override.Shadow:
		// Signals now answer to the override, and acting on them would wind the limit up or down.
		d.Reason, l.changed, l.cut = Overridden, l.now, l.now
	case len(l.trackers) > 0:
		l.decide(in, s, &d)
	}
	d.Setting = l.setting
	return d
}

func (l *Law) observe(in Input, now time.Duration) *situation {
	if !l.started {
		if l.started, l.now = true, now; l.resumed {
			l.changed, l.cut = now, now // the controller before may have only just cut
		}
	}
	s := &situation{
		now: max(now, l.now), elapsed: max(now-l.now, 0), changed: l.changed, cut: l.cut,
		setting: &l.setting, load: in.Fleet.Busiest, demand: demand(in.Fleet.Busiest), admitted: &l.admitted,
	}
	l.now = s.now
	if l.setting.Policy.Shared() {
		l.setting.Census, s.load, s.demand = in.Fleet.Census, in.Fleet.Total, in.Fleet.Census.Demand
	}
	s.held = in.Fleet.Total.Throttled > 0 || s.delayed()
	// Reports are good to about 10%, and lag. While the rate binds, the rate itself is the better figure.
	admitted := s.load.Admitted
	if !(admitted > 0 && admitted < l.setting.Rate) || s.perKey() || s.held && s.load.Offered > l.setting.Rate && !shedding(s.load) {
		admitted = l.setting.Rate
	}
	l.admitted.add(admitted, s.now)
	return s
}

// delayed reports whether requests are waiting for the rate. A fixed number of callers just slow
// down to it, and none is ever refused.
func (s *situation) delayed() bool {
	p := &s.setting.Policy
	canWait := p.Queue.Size > 0 || p.Algorithm == limiter.LeakyBucket
	return canWait && !s.perKey() && s.load.Admitted > 0.85*s.setting.Rate
}

func (s *situation) perKey() bool { return !s.setting.Policy.Key.IsZero() }

func (l *Law) decide(in Input, s *situation, d *Decision) {
	var winner proposal
	var worst float64
	for i, signal := range l.setting.Policy.Signals() {
		reading, found := in.Readings[signal.Name]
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
		if mine, best := p.ceiling(winner), winner.ceiling(p); i == 0 || mine < best || mine == best && pressure > worst {
			winner, worst = p, pressure
			d.Signal, d.Reading, d.Target = signal.Name, reading, signal.Target
		}
	}
	rate := l.bounded(winner.rate)
	d.Reason = winner.reason
	switch {
	case rate == d.Previous && winner.reason == Cut:
		d.Reason = AtMin
	case rate == d.Previous && (winner.reason == Raise || winner.reason == Restore):
		d.Reason = AtMax
	}
	if rate != d.Previous {
		l.setting.SetRate(rate)
		if l.changed = s.now; winner.reason == Cut {
			l.cut = s.now
		}
		for _, t := range l.trackers {
			t.moved(rate)
		}
	}
}

func (l *Law) bounded(rate float64) float64 {
	lowest, highest := l.setting.Policy.Bounds()
	if math.IsNaN(rate) {
		rate = l.setting.Rate
	}
	return min(max(rate, lowest), highest)
}

// history is the admitted rate over the last few minutes.
type history []sample

type sample struct {
	at    time.Duration
	value float64
}

func (h *history) add(rate float64, now time.Duration) {
	const longest = 128 // changes, which are at least a tick apart
	if n := len(*h); n == 0 || (*h)[n-1].value != rate {
		*h = append((*h)[max(0, n-longest):], sample{now, rate})
	}
}

// mean is the admitted rate between two times.
func (h history) mean(from, to time.Duration) float64 {
	from = min(from, to-Tick)
	var sum float64
	for i, end := len(h)-1, to; end > from; i-- {
		start := max(h[i].at-Tick, from) // a rate is learned of about a tick after it began
		if i == 0 {
			start = from
		}
		if start < end {
			sum += h[i].value * (end - start).Seconds()
			end = start
		}
	}
	return sum / (to - from).Seconds()
}
