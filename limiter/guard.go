package limiter

import (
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

// Join makes l one of the neighbours, which keep a little of it until Join(nil).
func (l *Limiter) Join(n *Neighbours) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.guard.Join(n, l.now)
}
