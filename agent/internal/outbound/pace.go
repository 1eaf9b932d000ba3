package outbound

import (
	"math"
	"time"
)

const (
	// timerSlack is how far behind its pace a sender may fall and still catch up.
	timerSlack = 5 * time.Millisecond

	// Refusals that name no wait cause a cut only when more than strayRefusals are unforgiven.
	// Each success forgives part of one, so a steady few (one broken route, one throttled
	// user) do not grind the whole host to a halt.
	strayRefusals = 2
	forgiveness   = 0.2

	// While everything is refused, the gap between tries is this share of the time so far.
	backoffShare = 0.25
	maxBackoff   = 10 * time.Second

	// The climb back to the refused rate lasts long enough that the next refusal costs about
	// 2% of the allowance.
	climbPauses = 50
	climbTurns  = 200
	minClimb    = time.Second
	maxClimb    = time.Minute
	// forgetAfter is the number of climbs without a cut after which there is no pace.
	forgetAfter = 4

	// minRate keeps the gap between requests inside MaxPause.
	minRate = float64(time.Second) / float64(MaxPause-time.Second)

	// history bounds how far back a sender with no pace counts its requests.
	history = time.Minute
)

// pace searches for the server's rate.
//
// A cycle runs from one moment when sending resumes to the next. The allowance is in the same
// state at both ends, so the requests that passed, over the cycle's length, give a rate that the
// server sustains, whether it counts in a bucket or in windows. The rate that was refused is too
// high. Each cut restarts between the two and climbs, ever more gently, to the refused rate; past
// that it speeds up until it is refused again or forgets the limit.
type pace struct {
	open, closed cycle
	cutAfter     int64   // the last request sent before the latest cut; zero before any
	strays       float64 // unforgiven refusals

	floor, ceiling float64 // the rate at open.start, and one climb later
	climb          time.Duration

	next, last time.Duration // when the next request may go, and when the last one did
	meanGap    float64       // seconds between the last few requests
}

type cycle struct {
	start  time.Duration
	passed float64 // requests sent and not refused so far

	// Set when the cycle is closed.
	cutAt       time.Duration
	refusedRate float64
}

func newPace(now time.Duration) pace {
	return pace{open: cycle{start: now}, next: now, last: now}
}

// rate is in requests a second, and infinite when there is no pace.
func (p *pace) rate(now time.Duration) float64 {
	if p.cutAfter == 0 {
		return math.Inf(1)
	}
	x := max(0, now-p.open.start).Seconds()/p.climb.Seconds() - 1
	switch {
	case x < 0:
		return p.ceiling + (p.ceiling-p.floor)*x*x*x
	case x < forgetAfter-1:
		return p.ceiling * math.Exp2(x*x*x)
	}
	return math.Inf(1)
}

func (p *pace) wait(ahead int, now time.Duration) time.Duration {
	return max(0, p.next-now) + seconds(float64(ahead)/p.rate(now))
}

func (p *pace) take(now time.Duration) {
	rate := p.rate(now)
	p.next = max(p.next, now-timerSlack) + seconds(1/rate)
	p.meanGap += (min(max(0, now-p.last), time.Second).Seconds() - p.meanGap) / 8
	p.last = now
	if age := now - p.open.start; math.IsInf(rate, 1) && age > history {
		p.cutAfter = 0
		p.open = cycle{start: now - history/2, passed: p.open.passed * float64(history/2) / float64(age)}
	}
	p.open.passed++
}

// observe takes the answer to request number turn, of sent so far. A positive pause is a wait
// that the server named, which a success can do too, by using up a quota.
func (p *pace) observe(turn, sent int64, refused bool, pause, now time.Duration) {
	if !refused && pause == 0 {
		p.strays = max(0, p.strays-forgiveness)
		return
	}
	counted := &p.open
	if turn <= p.cutAfter {
		counted = &p.closed
	}
	if refused {
		counted.passed--
	}
	switch {
	case turn <= p.cutAfter:
		// Sent before the cut, so no evidence against the new pace.
		if pause > 0 || now <= p.open.start {
			p.resume(pause, now)
		}
		return
	case refused && p.cutAfter > 0 && turn == p.cutAfter+1 && now-p.open.start < p.climb:
		// Nothing has passed since the cut: the closed cycle has not ended after all.
		p.closed.passed += p.open.passed
	case pause == 0 && p.strays+1 <= strayRefusals:
		p.strays++
		return
	default:
		p.closed = p.open
		p.closed.cutAt = now
		p.closed.refusedRate = p.rate(now)
		if math.IsInf(p.closed.refusedRate, 1) {
			// The mean gap lags when a calm sender bursts, so err on the fast side.
			p.closed.refusedRate = max(10, 1/p.meanGap)
		}
	}
	p.open, p.cutAfter, p.strays = cycle{start: now}, sent, 0
	p.resume(pause, now)
}

// resume sets when sending starts again, and the climb that follows, from the closed cycle.
func (p *pace) resume(pause, now time.Duration) {
	c := &p.closed
	sustained := func(end time.Duration) float64 {
		return max(1, c.passed) / max(end-c.start, time.Millisecond).Seconds()
	}
	// A bucket overflows during a named pause, so the true rate may be far above the sustained one.
	wait, reach := pause, 100.0
	if pause == 0 {
		backoff := max(1/sustained(now), backoffShare*(now-c.cutAt).Seconds())
		wait, reach = min(seconds(backoff), maxBackoff), 4
	}
	p.next = max(p.next, now+wait)
	p.open.start = p.next

	// A caller who was mostly idle says little about the server, and must not be paced into silence.
	low := max(sustained(p.next), minRate)
	p.ceiling = min(max(c.refusedRate, low), reach*low)
	p.floor = math.Sqrt(low * p.ceiling)
	p.climb = min(max(climbPauses*pause, seconds(climbTurns/p.ceiling), minClimb), maxClimb)
}
