package limiter

import "time"

// Stats is what a Limiter has done since it was made, and how it stands now.
type Stats struct {
	// Requests counts verdicts by reason; Requests[Admitted] is the number that passed.
	Requests [Reasons]uint64
	// Shadowed counts the requests that went ahead only because of shadow mode.
	// They are not in Requests.
	Shadowed [Reasons]uint64
	// Cost is the cost of all those requests, by what the verdict was or would have been.
	Cost [Reasons]float64
	// AwaitedRate is the part of the Cost of QueueFull and Expired that lacked the rate, not a slot.
	AwaitedRate float64
	// Fallbacks counts the decisions that a Ledger should have made and could not.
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
	s := Stats{InFlight: l.inFlight, Queued: l.queue.length, Latency: l.latency, Waits: l.waits, AwaitedRate: l.queue.awaitedRate}
	s.Guard = l.guard.Status(l.now)
	total := l.tally
	total.counts[OverRate] += l.lease.refusals.Load()
	if t := l.table; t != nil {
		var refused estimator
		for i := range t.shards {
			shard := &t.shards[i]
			shard.lock(now)
			total.add(&shard.tally)
			refused.add(&shard.refused, shard.now)
			s.Keys += shard.keys
			s.Overflowed += shard.overflowed
			shard.mu.Unlock()
		}
		s.Evicted, s.RefusedKeys = t.evicted.Load(), refused.distinct()
	}
	// Undo lowers the count, and Prometheus would take that for a restart.
	l.reported = max(l.reported, total.counts[Admitted])
	total.counts[Admitted] = l.reported
	s.Requests, s.Shadowed, s.Fallbacks = total.counts, total.shadowed, total.fallbacks
	for r := range Reasons {
		s.Cost[r] = float64(total.counts[r]+total.shadowed[r]) + total.extra[r]
	}
	return s
}

// tally counts verdicts. Whichever lock the decision already holds guards it.
type tally struct {
	counts, shadowed [Reasons]uint64
	extra            [Reasons]float64 // cost beyond 1 a request
	fallbacks        uint64
}

// count records a final verdict and, in shadow mode, turns a refusal into an admission.
func (t *tally) count(shadow bool, cost float64, v *Verdict) {
	if cost != 1 && v.Reason != BadCost {
		t.extra[v.Reason] += cost - 1
	}
	if shadow {
		if v.Wait = 0; v.Refused() {
			t.shadowed[v.Reason]++
			v.Reason, v.Shadowed = Admitted, v.Reason
			return
		}
	}
	t.counts[v.Reason]++
}

// undo may wrap around, when the admission was counted in a shard; the sum is still right.
func (t *tally) undo(cost float64) {
	t.counts[Admitted]--
	t.extra[Admitted] -= cost - 1
}

func (t *tally) add(other *tally) {
	t.fallbacks += other.fallbacks
	for r := range Reasons {
		t.counts[r] += other.counts[r]
		t.shadowed[r] += other.shadowed[r]
		t.extra[r] += other.extra[r]
	}
}
