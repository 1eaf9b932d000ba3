package redisstore

import (
	"context"
	"time"

	"github.com/flyball/flyball/limiter"
)

const (
	probeEvery = 250 * time.Millisecond
	// A failure this soon after the last is part of the same trouble: it is neither logged nor probed at once.
	sameTrouble = 10 * time.Second
)

// breaker opens on the first failure, so that a request under several policies waits out one
// timeout and not one for each. A passing fault costs little, since the first probe goes at once.
// Requests are never used as probes. The lane's mu guards it.
type breaker struct {
	open   bool
	logged time.Time
}

// trip opens the breaker until the key's node takes writes again.
func (l *lane) trip(key string, cause error) {
	s := l.store
	s.failures.Add(1)
	l.mu.Lock()
	wasOpen, fresh := l.open, time.Since(l.logged) > sameTrouble
	if l.open = true; fresh {
		l.logged = time.Now()
	}
	l.mu.Unlock()
	if wasOpen {
		return
	}
	s.tripped.Add(1)
	s.spawn(func() {
		if fresh {
			s.log.Warn("Redis is not answering; each policy's fallback decides until it does", "err", cause)
		}
		if !s.awaitHealth(key, fresh) {
			return
		}
		l.mu.Lock()
		l.open = false
		l.mu.Unlock()
		if s.tripped.Add(-1); fresh {
			s.log.Info("Redis is answering again")
		}
	})
}

// awaitHealth is false if the Store was closed first.
func (s *Store) awaitHealth(key string, atOnce bool) bool {
	within := func(limit time.Duration) bool {
		ctx, cancel := context.WithTimeout(s.stopped, limit)
		defer cancel()
		return s.probe(ctx, key) == nil
	}
	// The first probe has time to connect. The second shows that requests would be answered in time.
	for ; !atOnce || !within(max(patience, s.timeout)) || !within(s.timeout); atOnce = true {
		if s.cluster != nil {
			s.cluster.ReloadState(s.stopped)
		}
		select {
		case <-s.stopped.Done():
			return false
		case <-time.After(probeEvery):
		}
	}
	return true
}

// probe writes to the key's slot, because a full or demoted server still answers PING.
func (s *Store) probe(ctx context.Context, key string) error {
	rule := newRule(limiter.Rule{Rate: limiter.MaxAmount, Burst: 1})
	if s.cluster != nil && !s.mapped.Load() {
		if _, err := s.cluster.MasterForKey(ctx, key); err != nil {
			return err
		}
		s.mapped.Store(true) // even if this key's node is down, the others can be used
	}
	return s.run(ctx, []*op{{code: opAdjust, key: s.prefix + "{" + key + "}", rule: &rule, amount: 1}})
}
