package redisstore

import (
	"errors"
	"time"

	"github.com/flyball/flyball/internal/rate"
)

const (
	probeEvery = 250 * time.Millisecond
	// A failure this soon after the last is part of the same trouble, and is not logged.
	sameTrouble = 10 * time.Second
)

var errLate = errors.New("no reply within the timeout")

// health is how a lane's node is doing. The breaker is open unless it is answering.
type health int

const (
	answering health = iota // requests wait for Redis
	slow                    // a reply is late, but is expected
	down                    // a call failed, or had no reply within patience
)

// breaker opens on the first failure, so that a request under several policies waits out one
// timeout and not one for each. It closes when a trial write is answered in time. Requests are
// never used as trials. The lane's mu guards it.
type breaker struct {
	health   health
	trialKey string // is on the node that failed

	logged     time.Time
	loggedAs   health
	logsReturn bool
}

// tripLocked opens the breaker, and sends every waiting request to its fallback.
func (l *lane) tripLocked(to health, cause error) {
	s := l.store
	if l.health == answering {
		s.failures.Add(1)
		s.tripped.Add(1)
		l.trialKey = l.flying.ops[0].key
	}
	worse := to > l.health
	l.health, l.waryUntil = max(l.health, to), s.now()+sameTrouble
	l.flying.abandon()
	l.dismissWaitingLocked()
	if worse && (to > l.loggedAs || time.Since(l.logged) > sameTrouble) {
		l.logged, l.loggedAs, l.logsReturn = time.Now(), to, true
		s.spawn(func() {
			s.log.Warn("Redis is not answering; each policy's fallback decides until it does", "err", cause)
		})
	}
}

// answeredLocked notes a reply, and closes the breaker if it was in time and few debts are left.
func (l *lane) answeredLocked(rt *roundTrip) {
	if l.health == answering {
		return
	}
	l.health = slow
	if rt.abandoned || len(l.debts) > 2*maxPayments {
		return
	}
	s := l.store
	l.health = answering
	s.tripped.Add(-1)
	if l.logsReturn {
		l.logsReturn = false
		s.spawn(func() { s.log.Info("Redis is answering again") })
	}
}

// trial is a write to the key's slot, because a full or demoted server still answers PING.
func (s *Store) trial(key string) *op {
	rule := newRule(rate.Rule{Rate: rate.MaxAmount, Burst: 1})
	return &op{code: opAdjust, key: s.beside(key), rule: &rule, amount: 1}
}

// pause waits before another try. It is false if the Store was closed first.
func (s *Store) pause() bool {
	if s.cluster != nil {
		s.cluster.ReloadState(s.stopped)
	}
	select {
	case <-s.stopped.Done():
		return false
	case <-time.After(probeEvery):
		return true
	}
}
