package adaptive

import (
	"math"
	"time"

	"github.com/flyball/flyball/internal/reason"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/limiter"
)

const (
	// reaction is how long a new setting takes to reach the agents and their traffic.
	reaction = 300 * time.Millisecond
	// nearlyAll of a rate cannot be told from all of it, since reports are good to about 10%.
	nearlyAll = 0.85
)

// situation is what a signal needs to know to make its proposal.
type situation struct {
	now, elapsed time.Duration
	changed, cut time.Duration // as in the type law
	setting      *wire.Setting
	// rate is the limit in force: infinite if there is none.
	rate float64
	// load is in the units of the rate. For a rate per key, only its proportions mean anything.
	load     wire.Load
	demand   float64  // the part of the offered load that the service could put to use
	admitted *history // the admitted rate
	// held is whether the rate is refusing or delaying requests.
	held bool
	// timed is whether it is refusing them, and only at agents whose guards see requests end.
	timed bool
}

func (s *situation) hold(why reason.Reason) proposal { return proposal{s.rate, why} }

func (s *situation) perKey() bool { return !s.setting.Policy.Key.IsZero() }

// delayed reports whether requests are waiting for the rate. A fixed number of callers just slow
// down to it, and none is ever refused.
func (s *situation) delayed() bool {
	p := &s.setting.Policy
	canWait := p.Queue.Size > 0 || p.Algorithm == limiter.LeakyBucket
	return canWait && !s.perKey() && s.load.Admitted > nearlyAll*s.rate
}

// admittedNow is the best figure for the admitted rate. Reports are rough and late, so while the
// rate binds, or nothing is reported, it is the rate itself.
func (s *situation) admittedNow() float64 {
	reported := s.load.Admitted > 0 && !s.perKey()
	binds := s.held && s.load.Offered > s.rate && !s.load.Shedding()
	switch {
	case reported && !binds:
		return min(s.load.Admitted, s.rate)
	case math.IsInf(s.rate, 1):
		return s.demand // the last census, if the reports cannot be had, and otherwise nothing
	}
	return s.rate
}

// saw reports whether all of a reading was taken after a change made at some time had taken effect.
func (s *situation) saw(r Reading, change time.Duration) bool {
	return s.now-r.Age-r.Window >= change+reaction
}

// risenSinceCut reports whether the rate last moved up, and a reading has seen any cut before that.
func (s *situation) risenSinceCut(r Reading) bool {
	return s.changed > s.cut && s.saw(r, s.cut) && s.now-r.Age > s.cut+r.Interval
}

// admittedDuring is the mean admitted rate over a reading's whole window.
func (s *situation) admittedDuring(r Reading) float64 {
	at := s.now - r.Age
	return s.admitted.mean(at-r.Window, at)
}

// admittedBehind is the admitted rate that a reading measured. A window's first sample lies some
// way inside it, so the oldest part of it is left out.
func (s *situation) admittedBehind(r Reading) float64 {
	at := s.now - r.Age
	return s.admitted.mean(at-r.Window*2/3, at)
}

// raiseTo proposes a higher rate, but no more than double. A reading that was taken while much less
// was admitted dates from before a surge, and vouches for nothing.
func (s *situation) raiseTo(wanted, admitted float64) proposal {
	if admitted < nearlyAll*s.admittedNow() {
		return s.hold(reason.Settling)
	}
	return proposal{min(wanted, maxStep*s.rate), reason.Raise}
}

// cutTo proposes a lower rate, but no less than half of what was admitted.
func (s *situation) cutTo(wanted, admitted float64) proposal {
	if admitted == 0 {
		return s.hold(reason.NotLoad) // with no traffic there is nothing to cut from
	}
	return proposal{min(s.rate, max(wanted, admitted/maxStep)), reason.Cut}
}

// history is a rate over the last few minutes.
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

// mean is the rate between two times.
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
