package refusals

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flyball/flyball/internal/verdict"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/limiter"
)

const (
	// rest is the least time between two lines for one policy and reason.
	rest = 10 * time.Second
	// gap is the least time between any two lines.
	gap = 100 * time.Millisecond
)

// Log writes a sample of an agent's refusals. Each policy and reason has at most one waiting, and they
// are written in order of arrival, so none can crowd out another.
type Log struct {
	wake chan struct{}

	mu      sync.Mutex // never held while writing
	waiting []sample
}

// Turns says, for one policy, which reasons have a sample waiting or are resting. The zero value is ready.
type Turns [verdict.Reasons]atomic.Bool

type sample struct {
	policy, mask string
	reason       limiter.Reason
	priority     limiter.Priority
	taken        *atomic.Bool
}

// NewLog returns a Log that writes nothing until Run.
func NewLog() *Log { return &Log{wake: make(chan struct{}, 1)} }

// Offer takes a refusal as a sample if it is that reason's turn. It never waits for the logger.
func (l *Log) Offer(turns *Turns, policy, key string, priority limiter.Priority, reason limiter.Reason) {
	taken := &turns[reason]
	if taken.Load() || taken.Swap(true) {
		return
	}
	s := sample{policy: policy, reason: reason, priority: priority, taken: taken}
	if key != "" {
		s.mask = wire.MaskKey(key)
	}
	l.mu.Lock()
	l.waiting = append(l.waiting, s)
	l.mu.Unlock()
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// Run writes the samples until ctx ends.
func (l *Log) Run(ctx context.Context, log *slog.Logger) {
	for {
		select {
		case <-l.wake:
		case <-ctx.Done():
			return
		}
		l.mu.Lock()
		samples := l.waiting
		l.waiting = nil
		l.mu.Unlock()
		for _, s := range samples {
			s.write(log)
			time.AfterFunc(rest, func() { s.taken.Store(false) })
			select {
			case <-time.After(gap):
			case <-ctx.Done():
				return
			}
		}
	}
}

func (s *sample) write(log *slog.Logger) {
	args := []any{"policy", s.policy, "reason", s.reason.String(), "priority", s.priority.String()}
	if s.mask != "" {
		args = append(args, "key", s.mask)
	}
	log.Info("refused a request (a sample)", args...)
}
