package verdict

import (
	"math"
	"time"
)

// Forever stands for a wait with no end.
const Forever = time.Duration(math.MaxInt64)

// Reason says why a request was refused.
type Reason uint8

// The reasons. The zero value means that the request was admitted.
const (
	Admitted        Reason = iota
	OverRate               // the rate or quota is used up
	Overloaded             // the guard's cap on requests in flight is reached
	OverConcurrency        // the fixed cap on requests in flight is reached
	QueueFull              // the wait queue has no room, or a more important request took the place
	Expired                // the request left the queue: it waited too long, or its caller gave up
	Blocked                // an exception or an operator blocks the key
	BadCost                // the cost is negative, not a number, or more than the whole allowance
	Unavailable            // Redis cannot answer, and the fallback is to refuse
	Shed                   // an operator is shedding requests of this priority

	// Reasons is the number of values above, for sizing arrays.
	Reasons = int(Shed) + 1
)

func (r Reason) String() string {
	names := [Reasons]string{"admitted", "rate", "overload", "concurrency", "queue_full", "queue_timeout", "blocked", "cost", "unavailable", "shed"}
	if int(r) >= Reasons {
		return "unknown"
	}
	return names[r]
}

// Verdict is the answer to one request.
type Verdict struct {
	// Reason is Admitted unless the request is refused. In shadow mode it is always Admitted.
	Reason Reason
	// Shadowed is why the request would have been refused, were the limiter not in shadow mode.
	Shadowed Reason
	// Recorded says that a Shadowed request was charged all the same, as it is under a quota.
	Recorded bool
	// Wait is, for a refusal, the time until the same request could be admitted (or Forever), and
	// for an admission, how long a leaky bucket wants the caller to hold the request back.
	Wait time.Duration
	// Remaining is what is left of the allowance.
	Remaining float64
	// Reset is the time until the allowance is whole again.
	Reset time.Duration
}

// Refused reports whether the request must not go ahead.
func (v Verdict) Refused() bool { return v.Reason != Admitted }

// Charged reports whether the request's cost was taken from the allowance.
func (v Verdict) Charged() bool {
	return v.Reason == Admitted && (v.Shadowed == Admitted || v.Recorded)
}
