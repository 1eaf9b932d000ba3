package agent

import (
	"context"
	"time"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/topkeys"
)

// reviewEvery measurements, a window of refused keys ends.
const reviewEvery = int(topkeys.Window / adaptive.MeasureEvery)

// measureLoop steps each limiter's control, and sends etcd what comes of that. It ticks only while
// some limiter needs it, so an idle agent does no work.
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
	defer a.unlock()
	if tick%reviewEvery == 0 {
		a.reviewRefusalsLocked()
	}
	now := a.clock.now()
	for _, l := range a.limiters {
		busy := l.busy.Load() && l.busy.Swap(false) // an idle limiter's flag is only read, which is cheaper
		ready := l.control.Step(busy, now)
		if ready.Report {
			a.reportDue.raise()
		}
		guardsChanged = a.reviewStreamsLocked(l) || guardsChanged || ready.Guard
		more = more || !l.control.Idle() || !l.refused.top.Idle()
	}
	return more, guardsChanged
}
