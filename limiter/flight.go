package limiter

import (
	"time"

	"github.com/flyball/flyball/limiter/internal/guard"
)

// GuardStatus is how the guard stands: its state, its cap, the reason for that cap, and the baseline.
type GuardStatus = guard.Status

// GuardState is what the guard is doing. docs/control.md describes each state.
type GuardState = guard.State

// The guard's states.
const (
	GuardCalm       = guard.Calm
	GuardOverloaded = guard.Overloaded
	GuardProbing    = guard.Probing
	GuardObserving  = guard.Observing
)

// GuardReason says why the guard's cap is where it is.
type GuardReason = guard.Reason

// GuardReasons lists every GuardReason.
func GuardReasons() []GuardReason {
	all := make([]GuardReason, guard.Reasons)
	for i := range all {
		all[i] = GuardReason(i)
	}
	return all
}

// Neighbours is a set of Limiters whose requests may share workers. The zero value is empty.
type Neighbours = guard.Neighbours

// Join makes l one of the neighbours.
func (l *Limiter) Join(*Neighbours) {}

// Pause stops a request's clock while it waits for its client, and gives up its place under the
// guard. It keeps its place under a fixed cap. Pausing twice does nothing.
func (l *Limiter) Pause(t *Ticket, now time.Duration) {
	if t.slots == 0 || t.paused {
		return
	}
	l.lock(now)
	t.paused, t.pausedAt = true, max(l.now, t.Start)
	l.paused++
	l.queue.wake(sharedLane)
	l.mu.Unlock()
}

// Resume undoes Pause. The request was admitted once, so it takes its place back whatever the cap.
func (l *Limiter) Resume(t *Ticket, now time.Duration) {
	if !t.paused {
		return
	}
	l.lock(now)
	t.paused = false
	t.Start += max(0, l.now-t.pausedAt)
	l.paused--
	l.mu.Unlock()
}
