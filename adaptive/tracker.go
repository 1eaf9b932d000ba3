package adaptive

import (
	"math"
	"time"

	"github.com/flyball/flyball/internal/builtin"
	"github.com/flyball/flyball/internal/reason"
	"github.com/flyball/flyball/policy"
)

const (
	// assumedInterval stands in for a scrape interval that is not known.
	assumedInterval = 5 * time.Second
	// A step at most halves or doubles the rate: beyond that, nothing seen so far says much.
	maxStep = 2
	// A signal wellOver its target is acted on before it has settled.
	wellOver = 1.25
	// Beyond farOver times its target a reading says no more, and would take a strategy long to forget.
	farOver = 1e6
)

// strategy is how one kind of signal turns readings into rates.
type strategy interface {
	// propose is given only readings that can be acted on.
	propose(r Reading, s *situation) proposal
	// blind is the proposal for a missing reading, unless the limit is easing.
	blind(s *situation) proposal
	// moved is called when the rate changes, whichever signal changed it.
	moved()
}

// proposal is one signal's wish for the rate.
type proposal struct {
	rate   float64
	reason reason.Reason
}

// ceiling is the highest rate that the proposal would accept from another signal. One with room to
// spare, or that load does not move, has no objection to easing.
func (p proposal) ceiling(other proposal) float64 {
	if (p.reason == reason.Steady || p.reason == reason.NotLoad) && other.reason == reason.Easing {
		return math.Inf(1)
	}
	return p.rate
}

// tracker stands between a signal and its strategy, and deals with readings that are missing.
type tracker struct {
	signal   policy.Signal
	strategy strategy
	// lost is when the signal went missing, or never.
	lost time.Duration
}

func newTracker(signal policy.Signal) *tracker {
	t := &tracker{signal: signal, lost: never}
	switch {
	case signal.Name == builtin.CPU && signal.Query == "":
		t.strategy = &cpuStrategy{target: signal.Target}
	case (signal.Name == builtin.P99 || signal.Name == builtin.FirstToken) && signal.Query == "":
		t.strategy = newGuardedStrategy(signal)
	default:
		t.strategy = &queryStrategy{target: signal.Target}
	}
	return t
}

func (t *tracker) propose(r Reading, s *situation) proposal {
	if r.Missing != "" {
		return t.withoutData(s)
	}
	t.lost = never
	r.Value = min(max(r.Value, -farOver*t.signal.Target), farOver*t.signal.Target)
	if r.Interval == 0 {
		r.Interval = assumedInterval
		r.Age += assumedInterval
	}
	return t.strategy.propose(r, s)
}

// withoutData holds the rate for Grace, and then eases it to where the policy starts over easeTime.
func (t *tracker) withoutData(s *situation) proposal {
	if t.lost == never {
		t.lost = s.now
	}
	start := startLimit(&s.setting.Policy)
	left := t.lost + Grace + easeTime - s.now
	switch {
	case left >= easeTime || s.rate == start:
		return t.strategy.blind(s)
	case left > 0: // easing is under way
	case math.Abs(s.rate/start-1) < 0.01, math.IsInf(start, 1) && !s.held:
		return proposal{start, reason.Easing}
	default:
		left = easeTime / 10 // another signal held the rate down until now, and it still must not jump
	}
	return proposal{ease(s.rate, start, s.elapsed.Seconds()/(s.elapsed+left).Seconds()), reason.Easing}
}
