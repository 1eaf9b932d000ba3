package limiter

import (
	"time"

	"github.com/flyball/flyball/internal/verdict"
)

// Stats is what a Limiter has done since it was made, and how it stands now.
type Stats struct {
	// Requests counts verdicts by reason; Requests[Admitted] is the number that passed.
	Requests [verdict.Reasons]uint64
	// Shadowed counts the requests that went ahead only because of shadow mode.
	// They are not in Requests.
	Shadowed [verdict.Reasons]uint64
	// Cost is the cost of all those requests, by what the verdict was or would have been.
	Cost [verdict.Reasons]float64
	// AwaitedRate is the part of the Cost of QueueFull and Expired that lacked the rate, not a slot.
	AwaitedRate float64
	// Fallbacks counts the decisions that Redis should have made and could not.
	Fallbacks uint64

	InFlight, Queued int
	// Guard is the zero value with no guard.
	Guard GuardStatus

	// Latency covers admitted requests that ended in Done. It leaves out their Waits, which
	// holds the time that requests spent in the queue or were held by a leaky bucket.
	Latency, Waits Histogram

	Keys int
	// Evicted counts keys in use that were forgotten to make room. Overflowed counts
	// requests charged to a shared allowance because no key could be forgotten.
	Evicted, Overflowed uint64
	// RefusedKeys estimates the distinct keys refused in the last one to two minutes.
	RefusedKeys float64
}

// Stats takes a snapshot. Its counts never go down.
func (l *Limiter) Stats(now time.Duration) Stats {
	l.lock(now)
	defer l.mu.Unlock()
	s := Stats{
		AwaitedRate: l.queue.AwaitedRate(), Fallbacks: l.fallbacks.Load(), InFlight: l.inFlight, Queued: l.queue.Len(),
		Guard: l.guard.Status(l.now), Latency: l.latency, Waits: l.waits,
	}
	total := l.counts
	total.Requests[OverRate] += l.batch.Refusals()
	if l.table != nil {
		t := l.table.Stats(now)
		total.Add(&t.Counts)
		s.Keys, s.Evicted, s.Overflowed, s.RefusedKeys = t.Keys, t.Evicted, t.Overflowed, t.RefusedKeys
	}
	// Undo lowers the count, and Prometheus would take that for a restart.
	l.reported = max(l.reported, total.Requests[Admitted])
	total.Requests[Admitted] = l.reported
	s.Requests, s.Shadowed = total.Requests, total.Shadowed
	for r := range s.Cost {
		s.Cost[r] = total.Cost(Reason(r))
	}
	return s
}
