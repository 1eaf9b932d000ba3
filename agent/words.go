package agent

import "github.com/flyball/flyball/limiter"

// Priority orders requests under overload: lower ones are refused first.
type Priority = limiter.Priority

// The priorities.
const (
	Low      = limiter.Low
	Normal   = limiter.Normal
	High     = limiter.High
	Critical = limiter.Critical
)

// Verdict is the answer to one request: the Reason if it is refused, how long to Wait before
// trying again, what is Remaining of the allowance, and the time until its Reset.
type Verdict = limiter.Verdict

// Reason says why a request was refused. Its String is the word in headers and metrics.
type Reason = limiter.Reason

// The reasons.
const (
	Admitted        = limiter.Admitted        // it was not refused
	OverRate        = limiter.OverRate        // the rate or quota is used up
	Overloaded      = limiter.Overloaded      // the guard's cap on requests in flight is reached
	OverConcurrency = limiter.OverConcurrency // the fixed cap on requests in flight is reached
	QueueFull       = limiter.QueueFull       // the queue has no room, or a more important request took the place
	Expired         = limiter.Expired         // it waited too long, or its caller gave up
	Blocked         = limiter.Blocked         // an exception or an operator blocks the key
	BadCost         = limiter.BadCost         // the cost is negative, not a number, or more than the whole allowance
	Unavailable     = limiter.Unavailable     // Redis cannot answer, and the fallback is to refuse
	Shed            = limiter.Shed            // an operator is shedding requests of this priority
)

// Forever is the time to wait when waiting cannot help.
const Forever = limiter.Forever

// Stats is what a Limiter has done so far, and how it stands now. Its counts are indexed by Reason.
// The guard's State and Reason print as the labels in docs/control.md.
type Stats = limiter.Stats
