package limiter

import (
	"cmp"
	"time"

	"github.com/flyball/flyball/limiter/internal/guard"
	"github.com/flyball/flyball/limiter/internal/places"
	"github.com/flyball/flyball/limiter/internal/queue"
)

// Ticket is a request's place in flight or in the queue. The zero Ticket holds nothing.
// Pass it by pointer, and do not use a copy: each call that ends it also clears it.
type Ticket struct {
	// Start is when the work began. Move it forward if the request was held back after admission,
	// and back if it waited for the service before.
	Start    time.Duration
	pausedAt time.Duration
	waiter   *queue.Waiter
	keyPlace *places.Place
	place    guard.Place
	bulk     guard.Bulk
	state    ticketState
	shadowed bool // only shadow mode let it through
}

// ticketState is where an admitted request stands. Until it has ended, it counts under a fixed cap.
type ticketState uint8

const (
	ended     ticketState = iota // or not yet admitted
	early                        // it waits for its turn in a leaky bucket, and the guard has yet to see it
	working                      // it is timed, and counts under the guard
	paused                       // it waits for its client, and has left the guard for now
	streaming                    // its first token has been timed, and it counts under the guard until it ends
)

// Queued reports whether the request is still waiting for its verdict.
func (t *Ticket) Queued() bool { return t.waiter != nil }

// Wake signals when a Queued ticket should be polled early.
func (t *Ticket) Wake() <-chan struct{} { return t.waiter.Wake() }

// Pause stops a request's clock while it waits for its client, and gives up its place under the
// guard. It keeps its place under a fixed cap. Pausing twice does nothing.
func (l *Limiter) Pause(t *Ticket, now time.Duration) {
	if t.state != working {
		return
	}
	l.lock(now)
	t.state, t.pausedAt = paused, max(l.now, t.Start)
	l.guard.Carry(-t.bulk)
	l.guard.Leave(l.now)
	l.queue.SlotFreed()
	l.mu.Unlock()
}

// Resume undoes Pause, or says that a request's turn in a leaky bucket has come.
// The request has been admitted, so it takes its place under the guard whatever the cap.
func (l *Limiter) Resume(t *Ticket, now time.Duration) {
	if t.state != paused && t.state != early {
		return
	}
	l.lock(now)
	if t.state == early {
		t.place = l.guard.Enter(t.shadowed, l.now)
	} else {
		t.Start += max(0, l.now-t.pausedAt)
		l.guard.Return()
	}
	l.guard.Carry(t.bulk)
	t.state = working
	l.mu.Unlock()
}

// Weigh gives the size of an admitted request's prompt, in any unit, so that the guard can tell how
// long those behind it will wait. It does nothing a second time, or without Params.FirstToken.
func (l *Limiter) Weigh(t *Ticket, size float64) {
	if t.state == ended || t.state == streaming || t.bulk != 0 || size < 1 || !ValidAmount(size) || !l.Params().FirstToken {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	t.bulk = l.guard.Weigh(size)
	if t.state == working {
		l.guard.Carry(t.bulk)
	}
}

// FirstToken records the time to a stream's first content as its latency. The stream then keeps its
// place until it ends, and cannot be paused. It does nothing a second time, or without Params.FirstToken.
func (l *Limiter) FirstToken(t *Ticket, now time.Duration) {
	if t.state != working && t.state != paused || !l.Params().FirstToken {
		return
	}
	l.Resume(t, now)
	l.lock(now)
	latency := max(0, l.now-t.Start)
	l.latency.observe(latency)
	t.state = streaming
	l.guard.FirstToken(t.place, t.bulk, latency, l.now)
	l.queue.SlotFreed()
	l.mu.Unlock()
}

// Done ends a request that ran to completion, and records its latency. Under Params.FirstToken it records none.
func (l *Limiter) Done(t *Ticket, now time.Duration) {
	if t.state != working && t.state != paused {
		l.Drop(t, now)
		return
	}
	l.lock(now)
	end := l.now
	if t.state == paused {
		end = t.pausedAt
	}
	latency, place := max(0, end-t.Start), t.place
	l.releaseLocked(t)
	if l.Params().FirstToken {
		l.guard.Unstreamed(latency)
	} else {
		l.latency.observe(latency)
		l.guard.Sample(place, latency, l.now)
	}
	l.mu.Unlock()
}

// Drop ends a request whose duration says nothing about load, such as a stream,
// or takes one out of the queue.
func (l *Limiter) Drop(t *Ticket, now time.Duration) {
	if t.state == ended && !t.Queued() {
		return
	}
	l.lock(now)
	if t.Queued() {
		v := Verdict{Reason: Expired}
		l.counts.Count(&v, t.waiter.Request(l.now).Cost)
		l.leaveQueueLocked(t, &v)
	} else {
		l.releaseLocked(t)
	}
	l.mu.Unlock()
}

func (l *Limiter) leaveQueueLocked(t *Ticket, v *Verdict) {
	c, final := l.config.Load(), cmp.Or(v.Reason, v.Shadowed)
	lastSlot := final == Admitted && !c.Shadow && l.inFlight-l.shadowed+1 == c.Concurrency
	l.waits.observe(l.queue.Leave(t.waiter, final, lastSlot, l.now))
	t.waiter = nil
}

// enterLocked puts an admitted request in flight.
func (l *Limiter) enterLocked(t *Ticket, v *Verdict) {
	l.inFlight++
	t.Start, t.shadowed = l.now+v.Wait, v.Shadowed != Admitted
	if t.shadowed {
		l.shadowed++
	}
	if v.Wait > 0 {
		t.state = early
		l.waits.observe(v.Wait)
		return
	}
	t.state, t.place = working, l.guard.Enter(t.shadowed, l.now)
}

func (l *Limiter) releaseLocked(t *Ticket) {
	switch t.state {
	case working:
		l.guard.Carry(-t.bulk)
		l.guard.Leave(l.now)
	case streaming:
		l.guard.End()
	default:
	}
	if t.shadowed {
		l.shadowed--
	}
	if t.keyPlace != nil {
		l.leavePlaceLocked(t)
	}
	l.inFlight--
	*t = Ticket{}
	l.queue.SlotFreed()
}
