package adaptive

import (
	"math"
	"time"

	"github.com/flyball/flyball/policy"
)

const (
	// reaction is how long a new rate takes to reach the agents and their traffic.
	reaction = 300 * time.Millisecond
	// assumedInterval stands in for a scrape interval that is not known.
	assumedInterval = 5 * time.Second
	// A step at most halves or doubles the rate: beyond that, nothing seen so far says much.
	maxStep = 2
	// A signal wellOver its target is acted on before it has settled.
	wellOver = 1.25
	farOver  = 1e6
)

// tracker is the law's memory of one signal.
type tracker struct {
	signal policy.Signal
	// lost is when the signal went missing, or never.
	lost time.Duration

	trend    trend
	response response
	episode  episode
	budget   budgeter

	// breach is the admitted rate at which the signal last went wrong, and creep the size of
	// the next step beyond it. Raises slow down near it, because latency gives no warning.
	breach, creep float64
}

func newTracker(s policy.Signal) *tracker {
	return &tracker{signal: s, lost: never, budget: budgeter{changed: never}}
}

func (t *tracker) propose(r Reading, s *situation) proposal {
	if r.Missing != "" {
		return t.withoutData(s)
	}
	t.lost = never
	// Beyond this a reading says only "far over", and would take the law's memory long to forget.
	r.Value = min(max(r.Value, -farOver*t.signal.Target), farOver*t.signal.Target)
	if r.Interval == 0 {
		r.Interval = assumedInterval
		r.Age += assumedInterval
	}
	if t.signal.Name == policy.SignalP99 {
		return t.guarded(r, s)
	}
	return t.steer(r, s)
}

func (t *tracker) withoutData(s *situation) proposal {
	rate, home := s.setting.Rate, s.setting.Policy.Rate.PerSecond()
	if t.lost == never {
		t.lost = s.now
	}
	left := t.lost + Grace + easeTime - s.now
	switch {
	case left >= easeTime || rate == home:
		return proposal{rate, NoData}
	case left <= 0:
		// Another signal held the rate down until now, and it still must not jump.
		left = easeTime / 10
		if math.Abs(home-rate) < 0.01*home {
			return proposal{home, Easing}
		}
	}
	return proposal{rate + (home-rate)*s.elapsed.Seconds()/(s.elapsed+left).Seconds(), Easing}
}

// steer moves the rate so that the signal will be at its target one horizon from now.
func (t *tracker) steer(r Reading, s *situation) proposal {
	rate := s.setting.Rate
	o, ready := t.trend.look(r, s, t.signal)
	if !ready {
		return t.settle(r, s)
	}
	aim, band := t.aim()
	wanted := o.admitted + (aim-o.ahead)/t.response.gain(o, t.signal)
	if p, futile := t.episode.judge(o, t.signal, s); futile {
		return p
	}
	switch {
	case o.ahead > t.signal.Target:
		return t.cut(o, wanted, s)
	case !s.held:
		return proposal{rate, Steady}
	case o.ahead > aim-band || wanted <= rate:
		return proposal{rate, AtTarget}
	}
	return t.raise(o, wanted, s)
}

// aim is a little under the target, with a dead band, so that noise alone does not move the rate.
func (t *tracker) aim() (aim, band float64) {
	target := t.signal.Target
	if t.signal.Name == policy.SignalCPU {
		return 0.99 * target, 0.01 * target
	}
	return 0.94 * target, 0.02 * target
}

// settle is the proposal while the signal has yet to see the present rate. Mostly that is to wait.
func (t *tracker) settle(r Reading, s *situation) proposal {
	rate, target, at := s.setting.Rate, t.signal.Target, s.now-r.Age
	admitted := s.admitted.mean(at-r.Window, at)
	cutSeen := at-r.Window >= s.cut+reaction && at > s.cut+r.Interval
	switch before := t.response.before; {
	case r.Value > wellOver*target && before.admitted > 0 && rate > before.admitted && before.value <= target:
		// A raise that went wrong is taken back.
		t.breach, t.creep = rate, 0
		return proposal{before.admitted * max(target/r.Value, 0.7), Cut}
	case r.Value > wellOver*target && s.changed > s.cut && cutSeen && before.value <= target && t.episode.admitted == 0:
		// Only a cut is worth waiting for. A rate that is easing never stands still.
		return t.cut(outlook{admitted: admitted, value: r.Value}, admitted*max(target/r.Value, 0.6), s)
	case t.signal.Name == policy.SignalCPU && s.held && at > s.changed+r.Interval/2:
		// CPU is in proportion to the rate, so a window that spans several rates can still show room.
		aim, _ := t.aim()
		latest := s.admitted.mean(at-r.Interval, at)
		if wanted := min(min(admitted, latest)*aim/r.Value, s.reach(latest)); wanted > 1.05*rate {
			return proposal{wanted, Raise}
		}
	}
	return proposal{rate, Settling}
}

func (t *tracker) cut(o outlook, wanted float64, s *situation) proposal {
	target := t.signal.Target
	// A lone first sample may be a service warming up, so it marks no breach.
	if o.slope > 0 || o.slope == 0 && o.horizon > 0 && !t.response.cut {
		t.breach, t.creep = o.admitted, 0
	}
	if o.slope > 0 && o.value > 2*target {
		wanted = min(wanted, o.admitted*max(target/o.value, 0.6)) // whatever was learned, it no longer holds
	}
	t.episode.begin(o, s)
	return proposal{min(s.setting.Rate, max(wanted, o.admitted/maxStep)), Cut}
}

func (t *tracker) raise(o outlook, wanted float64, s *situation) proposal {
	rate, target := s.setting.Rate, t.signal.Target
	if o.slope == 0 && o.value < 0.6*target && t.signal.Name != policy.SignalCPU {
		// Flat and far under its target, the signal is not where its response was learned.
		aim, _ := t.aim()
		wanted = max(wanted, min(o.admitted*aim/max(o.value, target/10), 0.9*t.breach), 1.05*rate)
	}
	if wanted = min(wanted, t.approach(o, rate), s.reach(o.admitted)); wanted <= rate {
		return proposal{rate, Settling}
	}
	return proposal{wanted, Raise}
}

// reach is the most that a reading taken at an admitted rate can vouch for: it may date from before a surge.
func (s *situation) reach(admitted float64) float64 {
	return maxStep * s.setting.Rate * min(1, admitted/s.admitted.mean(s.now, s.now))
}

// approach is the most that one raise may reach.
func (t *tracker) approach(o outlook, rate float64) float64 {
	if t.breach == 0 || t.signal.Name == policy.SignalCPU {
		return math.Inf(1)
	}
	least := 0.02
	if o.slope <= 0 && o.value < 0.05*t.signal.Target {
		// An empty backlog has all of its target in which to absorb a step that is too large.
		least = min(max(least, t.signal.Target/(rate*o.horizon/2)), 0.25)
	}
	return max(rate+0.6*(t.breach-rate), rate*(1+max(t.creep, least)))
}

// moved is called when the rate changes, whichever signal changed it.
func (t *tracker) moved(rate float64) {
	t.response.moved(rate, t.trend.last)
	if t.breach > 0 && rate > t.breach {
		t.creep = min(2*max(t.creep, 0.02), 1)
	}
	t.trend.restart()
}
