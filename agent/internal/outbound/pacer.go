package outbound

import (
	"math"
	"time"
)

// MaxPause caps any wait that a server asks for, so that one wild header cannot silence a
// client for days. A server that meant it refuses the next request, and is obeyed again.
const MaxPause = 5 * time.Minute

// The retry budget: a reserve for a batch that is refused all at once, refilled by a share of
// the requests that pass.
const (
	retryReserve = 100
	retryShare   = 0.1
)

// Answer is what a response says about the server's limit. The zero Answer is a success that says nothing.
type Answer struct {
	Refused bool
	// RetryAfter is how long the server asked the caller to stay away, or zero if it did not say.
	RetryAfter time.Duration
	Quota      Quota
}

// Quota is a server's account of the caller's allowance. It is unknown unless Reset is positive.
type Quota struct {
	// Remaining is how many more requests would be admitted now.
	Remaining float64
	// Reset is the time until the allowance is renewed, and so how long the account holds.
	Reset time.Duration
	// Refill is the requests a second that come back before then, if the server uses a bucket.
	Refill float64
}

// Turn identifies one request that was sent.
type Turn struct {
	number   int64
	at       time.Duration
	onRefill bool // the server's account was empty, but for the refill expected since
}

// Pacer paces the requests to one server. It is not safe for concurrent use.
type Pacer struct {
	sent    int64
	known   bucket // has no rate when none is known
	burst   float64
	retries float64
	pace    pace
	mirror  mirror
}

// NewPacer returns a Pacer that never exceeds rate requests a second, after a first burst
// (at least 1). A rate that is not positive means that none is known.
func NewPacer(rate, burst float64, now time.Duration) *Pacer {
	p := &Pacer{burst: 1, retries: retryReserve, pace: newPace(now), mirror: mirror{until: now}}
	if burst > 1 {
		p.burst = burst
	}
	if rate > 0 && !math.IsInf(rate, 1) {
		p.known = bucket{tokens: p.burst, rate: rate, at: now}
	}
	return p
}

// Wait estimates how long a request must wait when that many others are ahead of it.
func (p *Pacer) Wait(ahead int, now time.Duration) time.Duration {
	wait := p.pace.wait(ahead, now)
	if p.known.rate > 0 {
		p.known.refill(p.burst, now)
		wait = max(wait, p.known.wait(ahead, now))
	}
	if now < p.mirror.until {
		wait = max(wait, min(p.mirror.wait(ahead, now), p.mirror.until-now))
	}
	return wait
}

// Take deducts one request. If wait is positive nothing was deducted: ask again after that long,
// or after the next Observe.
func (p *Pacer) Take(now time.Duration) (turn Turn, wait time.Duration) {
	wait = p.Wait(0, now)
	if wait > 0 {
		return Turn{}, wait
	}
	p.sent++
	p.known.tokens--
	p.mirror.tokens--
	p.pace.take(now)
	return Turn{number: p.sent, at: now, onRefill: now < p.mirror.until && p.mirror.tokens < 0}, 0
}

// Observe learns from the answer to a request. A request that got no answer needs no call.
func (p *Pacer) Observe(turn Turn, a Answer, now time.Duration) {
	pause := p.mirror.observe(turn, p.sent, a, now)
	if a.Refused && a.RetryAfter > 0 {
		pause = min(a.RetryAfter, MaxPause)
		p.mirror.until = min(p.mirror.until, now+pause) // Retry-After beats a later reset
	}
	if !a.Refused {
		p.retries = min(p.retries+retryShare, retryReserve)
	}
	p.pace.observe(turn.number, p.sent, a.Refused, pause, now)
}

// Retry reports whether the retry budget allows one more retry, and spends it if so.
func (p *Pacer) Retry() bool {
	if p.retries < 1 {
		return false
	}
	p.retries--
	return true
}

// bucket holds tokens as of a time, and gains rate a second.
type bucket struct {
	tokens, rate float64
	at           time.Duration
}

func (b *bucket) level(now time.Duration) float64 {
	return b.tokens + b.rate*max(0, now-b.at).Seconds()
}

func (b *bucket) refill(burst float64, now time.Duration) {
	// The part of a token over the burst makes up for a timer that fired late.
	b.tokens, b.at = min(b.level(now), burst+min(0.99, b.rate*timerSlack.Seconds())), max(b.at, now)
}

func (b *bucket) wait(ahead int, now time.Duration) time.Duration {
	short := float64(ahead+1) - b.level(now)
	if short <= 0 {
		return 0
	}
	return seconds(short / b.rate)
}

// seconds converts to a Duration, rounding up and stopping far short of overflow.
func seconds(s float64) time.Duration {
	const year = 365 * 24 * 3600
	return time.Duration(math.Ceil(min(s, year) * float64(time.Second)))
}
