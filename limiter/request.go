package limiter

import (
	"math"
	"strings"
	"time"
)

// Forever stands for a wait with no end: a Verdict.RetryAfter when waiting cannot help,
// or a Request.MaxWait for a caller with no deadline.
const Forever = time.Duration(math.MaxInt64)

// Priority orders requests under overload: lower ones are refused first.
type Priority int8

// The priorities. Values beyond either end count as that end.
const (
	Low Priority = iota - 1
	Normal
	High
	Critical

	priorities = int(Critical-Low) + 1
)

func (p Priority) index() int { return int(min(max(p, Low), Critical) - Low) }

func (p Priority) String() string {
	return [priorities]string{"low", "normal", "high", "critical"}[p.index()]
}

// ParsePriority reads a priority's name in any letter case. Anything else gives Normal and false.
func ParsePriority(name string) (Priority, bool) {
	for p := Low; p <= Critical; p++ {
		if strings.EqualFold(name, p.String()) {
			return p, true
		}
	}
	return Normal, false
}

// Request describes one request. The zero value costs 1, has Normal priority and will not wait.
type Request struct {
	// Key picks the allowance when the limiter has one per key.
	Key string
	// Tenant groups requests, so that within a priority the heaviest group is refused first.
	Tenant string
	// Cost is charged against the rate. Zero means 1.
	Cost float64
	// MaxWait is how long the caller can wait, in the queue or for its turn in a leaky bucket.
	MaxWait  time.Duration
	Priority Priority
}

func (r *Request) cost() float64 {
	if r.Cost == 0 {
		return 1
	}
	return r.Cost
}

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
	Blocked                // an exception blocks the key
	BadCost                // the cost is negative, not a number, or more than the whole allowance
	Unavailable            // the Ledger cannot answer, and the fallback is to refuse

	// Reasons is the number of values above, for sizing arrays.
	Reasons = int(Unavailable) + 1
)

func (r Reason) String() string {
	names := [Reasons]string{"admitted", "rate", "overload", "concurrency", "queue_full", "queue_timeout", "blocked", "cost", "unavailable"}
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
