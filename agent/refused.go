package agent

import (
	"sync/atomic"
	"time"

	"github.com/flyball/flyball/agent/internal/refusals"
	"github.com/flyball/flyball/internal/topkeys"
)

// refused is what a Limiter keeps of its refusals, for operators.
type refused struct {
	top        topkeys.Sketch
	recent     refusals.Recent
	log        *refusals.Log // the Agent's
	turns      refusals.Turns
	byPriority [refusals.Priorities]atomic.Uint64
}

// noteRefusal leaves out the count by priority, which would slow Allow and AllowKey, whose requests have none.
func (l *Limiter) noteRefusal(key string, priority Priority, reason Reason, now time.Duration) {
	if key != "" {
		l.refused.top.Add(key)
	}
	l.refused.recent.Add(key, priority, reason, now)
	l.refused.log.Offer(&l.refused.turns, l.name, key, priority, reason)
}

// noteRankedRefusal is for Check and Acquire.
func (l *Limiter) noteRankedRefusal(key string, priority Priority, reason Reason, now time.Duration) {
	l.refused.byPriority[refusals.Rank(priority)].Add(1)
	l.noteRefusal(key, priority, reason, now)
}
