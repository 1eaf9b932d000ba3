package limiter

import (
	"time"

	"github.com/flyball/flyball/limiter/internal/guard"
)

// Ticket is a request's place in flight or in the queue. The zero Ticket holds nothing.
// Pass it by pointer, and do not use a copy: each call that ends it also clears it.
type Ticket struct {
	// Start is when the work began. Move it forward if the request was held back after admission,
	// and back if it waited for the service before.
	Start    time.Duration
	pausedAt time.Duration
	waiter   *waiter
	place    guard.Place
	stage    stage
	shadowed bool // only shadow mode let it through
}

// stage is where an admitted request stands.
type stage uint8

const (
	ended   stage = iota // or not yet admitted
	working              // it is timed, and counts under the guard
	paused               // it waits for its client, and counts only under a fixed cap
)

// Pause stops a request's clock while it waits for its client, and gives up its place under the
// guard. It keeps its place under a fixed cap. Pausing twice does nothing.
func (l *Limiter) Pause(t *Ticket, now time.Duration) {
	if t.stage != working {
		return
	}
	l.lock(now)
	t.stage, t.pausedAt = paused, max(l.now, t.Start)
	l.guard.Leave(l.now)
	l.wakeForSlot()
	l.mu.Unlock()
}

// Resume undoes Pause. The request was admitted once, so it takes its place back whatever the cap.
func (l *Limiter) Resume(t *Ticket, now time.Duration) {
	if t.stage != paused {
		return
	}
	l.lock(now)
	t.stage = working
	t.Start += max(0, l.now-t.pausedAt)
	l.guard.Return()
	l.mu.Unlock()
}

// Done ends a request that ran to completion, and records its latency.
func (l *Limiter) Done(t *Ticket, now time.Duration) {
	if t.stage == ended {
		l.Drop(t, now)
		return
	}
	l.lock(now)
	end := l.now
	if t.stage == paused {
		end = t.pausedAt
	}
	latency, place := max(0, end-t.Start), t.place
	l.latency.observe(latency)
	l.release(t)
	l.guard.Sample(place, latency, l.now)
	l.mu.Unlock()
}

// Drop ends a request whose duration says nothing about load, such as a stream,
// or takes one out of the queue.
func (l *Limiter) Drop(t *Ticket, now time.Duration) {
	if t.stage == ended && t.waiter == nil {
		return
	}
	c := l.lock(now)
	if t.waiter != nil {
		l.leaveQueue(c, t, &Verdict{Reason: Expired})
	} else {
		l.release(t)
	}
	l.mu.Unlock()
}

// conclude counts a final verdict, and puts a request that goes ahead in flight. It needs mu,
// as do the methods below.
func (l *Limiter) conclude(c *config, req *Request, t *Ticket, v *Verdict) {
	l.tally.count(c.Shadow, req.cost(), v)
	if v.Reason != Admitted { // Refused would copy the Verdict, just after it was written
		return
	}
	l.inFlight++
	t.Start, t.stage, t.shadowed = l.now+v.Wait, working, v.Shadowed != Admitted
	t.place = l.guard.Enter(t.shadowed, l.now)
	if t.shadowed {
		l.shadowed++
	}
	if v.Wait > 0 {
		l.waits.observe(v.Wait)
	}
}

func (l *Limiter) release(t *Ticket) {
	if t.stage == working {
		l.guard.Leave(l.now)
	}
	if t.shadowed {
		l.shadowed--
	}
	l.inFlight--
	*t = Ticket{}
	l.wakeForSlot()
}

func (l *Limiter) wakeForSlot() {
	if l.queue.length > 0 {
		l.queue.wake(sharedLane)
	}
}
