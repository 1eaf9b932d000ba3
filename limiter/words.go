package limiter

import (
	"time"

	"github.com/flyball/flyball/internal/rate"
	"github.com/flyball/flyball/internal/verdict"
	"github.com/flyball/flyball/limiter/internal/rank"
)

// Request describes one request. The zero value costs 1, has Normal priority and will not wait.
type Request struct {
	// Key picks the allowance when the limiter has one per key.
	Key string
	// Plan names one of Params.Plans.
	Plan string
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

// Priority orders requests under overload: lower ones are refused first.
type Priority = rank.Priority

// The priorities. Values beyond either end count as that end.
const (
	Low      = rank.Low
	Normal   = rank.Normal
	High     = rank.High
	Critical = rank.Critical
)

// ParsePriority reads a priority's name in any letter case. Anything else gives Normal and false.
func ParsePriority(name string) (Priority, bool) { return rank.ParsePriority(name) }

// Verdict is the answer to one request.
type Verdict = verdict.Verdict

// Reason says why a request was refused.
type Reason = verdict.Reason

// The reasons. The zero value means that the request was admitted.
const (
	Admitted        = verdict.Admitted
	OverRate        = verdict.OverRate
	Overloaded      = verdict.Overloaded
	OverConcurrency = verdict.OverConcurrency
	QueueFull       = verdict.QueueFull
	Expired         = verdict.Expired
	Blocked         = verdict.Blocked
	BadCost         = verdict.BadCost
	Unavailable     = verdict.Unavailable
	Shed            = verdict.Shed
)

// Forever stands for a wait with no end: a Verdict's Wait when waiting cannot help,
// or a Request's MaxWait for a caller with no deadline.
const Forever = verdict.Forever

// MaxAmount bounds every rate, burst and cost.
const MaxAmount = rate.MaxAmount

// ValidAmount reports whether x can be a rate, burst or cost: not NaN, negative or above MaxAmount.
func ValidAmount(x float64) bool { return rate.ValidAmount(x) }
