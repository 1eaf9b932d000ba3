package agent

import (
	"context"
	"time"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/topkeys"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/limiter"
)

const (
	// sleepAfter measurements with no traffic, a Member has nothing more to learn.
	sleepAfter  = 70
	tidyEvery   = int(time.Second / adaptive.MeasureEvery)
	reviewEvery = int(topkeys.Window / adaptive.MeasureEvery)
	// recountEvery measurements, an idle limiter's keys are counted, to see if Tidy has work left.
	recountEvery = 64

	// Traffic has stopped when missedRequests are overdue at the reported load, so that the gaps in a
	// trickle do not count. That takes from shortestSilence to longestSilence.
	missedRequests  = 6
	shortestSilence = 5 * time.Second
	longestSilence  = 30 * time.Second
)

// meter measures one limiter's load. An idle limiter is not asked for its Stats, and after
// a while it is left alone, so that an idle agent costs the same with any number of policies.
type meter struct {
	member   adaptive.Member
	load     wire.Load     // as the law needs it
	report   wire.Load     // the same, with all else that the controller is told
	stats    limiter.Stats // the latest read
	quiet    int           // measurements since the last traffic
	reported int64         // the revision of the latest report
	awaited  int           // measurements left until the traffic counts as stopped
	guard    guardView
}

func (m *meter) stopped() bool { return m.awaited == 0 }

// measureLoop ticks only while some limiter needs it.
func (a *Agent) measureLoop(ctx context.Context) {
	ticker := time.NewTicker(adaptive.MeasureEvery)
	ticker.Stop()
	defer ticker.Stop()
	stirred := a.stirred // nil while ticking
	guardsDue := false
	for tick := 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-a.reportDue:
			if a.registration != nil {
				a.report()
			}
		case <-stirred:
			stirred = nil
			a.followWallClock()
			ticker.Reset(adaptive.MeasureEvery)
		case <-ticker.C:
			tick++
			a.followWallClock()
			more, guardsChanged := a.measureAll(tick)
			guardsDue = guardsDue || guardsChanged
			if guardsDue && tick%sendGuardsEvery == 0 {
				guardsDue = false
				a.sendGuards()
			}
			if !more && !guardsDue {
				stirred = a.stirred
				ticker.Stop()
			}
		}
	}
}

// measureAll reports whether there will be work next time, even with no more requests, and whether
// there is news of any guard.
func (a *Agent) measureAll(tick int) (more, guardsChanged bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if tick%reviewEvery == 0 {
		a.reviewRefusals()
	}
	now, tidy := a.clock.now(), tick%tidyEvery == 0
	for _, l := range a.limiters {
		if l.measure(now) {
			a.reportDue.raise()
		}
		guardsChanged = l.measureGuard() || guardsChanged
		m := &l.meter
		if tidy && m.stats.Keys > 0 { // without keys, Stats has done all that Tidy would
			l.core.Tidy(now)
		}
		more = more || m.quiet < sleepAfter || !m.stopped() || m.member.Unsettled() || m.stats.Keys > 0 || !l.refused.Idle()
	}
	return more, guardsChanged
}

// measure reports whether the limiter's load has changed enough to tell the controller.
func (l *Limiter) measure(now time.Duration) (changed bool) {
	m := &l.meter
	m.quiet++
	if l.busy.Load() && l.busy.Swap(false) || m.stats.Queued > 0 {
		if m.quiet > sleepAfter {
			// Fill in the last idle moments, or this load would be spread over the whole sleep.
			m.member.Measure(&m.stats, now-2*adaptive.MeasureEvery)
			m.member.Measure(&m.stats, now-adaptive.MeasureEvery)
		}
		m.quiet = 0
	}
	// A request marks its limiter busy before it is counted, hence the one extra read.
	if m.quiet <= 1 || m.stats.Keys > 0 && m.quiet%recountEvery == 0 {
		m.stats = l.core.Stats(now)
	}
	if m.quiet <= sleepAfter {
		m.load, _ = m.member.Measure(&m.stats, now)
	}
	m.awaited = max(0, m.awaited-1)
	if m.quiet == 0 {
		m.awaited = int(silence(m.load) / adaptive.MeasureEvery)
	}
	if m.stopped() {
		m.load = wire.Load{} // a Member cannot tell a last small step down from chance
	}
	if m.quiet == 2 && m.load.Offered == 0 {
		m.quiet = sleepAfter // there is no reported load to take back
	}
	m.report, changed = m.member.Report(m.load, l.core, &m.stats, now)
	return changed
}

// silence is how long a load must be absent to have stopped.
func silence(load wire.Load) time.Duration {
	if load.Offered*longestSilence.Seconds() <= missedRequests {
		return longestSilence
	}
	return max(shortestSilence, time.Duration(missedRequests/load.Offered*float64(time.Second)))
}

// measureGuard reports whether what operators are told of the limiter's guard has changed.
func (l *Limiter) measureGuard() (changed bool) {
	m := &l.meter
	before := m.guard.shown
	if m.stopped() {
		m.guard.rest(l.Params())
	} else {
		m.guard.follow(m.stats.Guard)
	}
	return m.guard.shown != before
}
