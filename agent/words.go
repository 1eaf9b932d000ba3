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
	Blocked         = limiter.Blocked         // an exception blocks the key
	BadCost         = limiter.BadCost         // the cost is negative, not a number, or more than the whole allowance
	Unavailable     = limiter.Unavailable     // Redis cannot answer, and the fallback is to refuse
)

// Forever is the time to wait when waiting cannot help.
const Forever = limiter.Forever

// Stats is what a Limiter has done so far, and how it stands now. Its counts are indexed by Reason.
type Stats = limiter.Stats

// Histogram counts the durations in Stats.
type Histogram = limiter.Histogram

// GuardStatus is how the guard stands: its State, its Cap, the Reason for that cap, and the Baseline latency.
type GuardStatus = limiter.GuardStatus

// GuardState is what the guard is doing. docs/control.md describes each state.
type GuardState = limiter.GuardState

// The guard's states.
const (
	GuardCalm       = limiter.GuardCalm
	GuardOverloaded = limiter.GuardOverloaded
	GuardProbing    = limiter.GuardProbing
	GuardObserving  = limiter.GuardObserving
)

// GuardReason says why the guard's cap is where it is. String gives a label, and Explain a sentence.
type GuardReason = limiter.GuardReason
