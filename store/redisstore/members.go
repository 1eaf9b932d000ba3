package redisstore

import (
	"context"
	"sync/atomic"
	"time"
	"weak"

	"github.com/flyball/flyball/internal/ledger"
)

const (
	// An agent counts at gaps that double from firstCount to countEvery, since agents often start together.
	firstCount = 50 * time.Millisecond
	countEvery = 5 * time.Second
	// memberLife is how long an agent that has stopped, or is cut off, is still counted.
	memberLife = time.Minute

	// membersName follows a policy's prefix in the name of the set of its agents.
	membersName = "agents"

	// membersSource notes a member for so many seconds, and counts them all.
	membersSource = `
local now = redis.call('TIME')[1]
redis.call('ZADD', KEYS[1], now + ARGV[2], ARGV[1])
redis.call('EXPIRE', KEYS[1], ARGV[2])
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now)
return redis.call('ZCARD', KEYS[1])`
)

// headcount counts a policy's agents through Redis, busy or idle, so that their fallbacks' shares add up to one.
type headcount struct {
	began   time.Duration // by the Store's clock
	members atomic.Int64
	// joined is when Redis first counted this agent, and known is set once every other has had time to see that.
	joined atomic.Int64
	known  atomic.Bool
}

// Standing is what Redis last said of the policy's agents.
func (l *policyLedger) Standing() ledger.Standing {
	c := &l.headcount
	standing := ledger.Standing{Members: int(c.members.Load())}
	if !c.known.Load() {
		standing.NewFor = max(1, l.store.now()-c.began)
	}
	return standing
}

// countAfter keeps counting until the Store is closed or the Ledger is freed.
func (s *Store) countAfter(wait time.Duration, ledger weak.Pointer[policyLedger]) {
	time.AfterFunc(wait, func() {
		l := ledger.Value()
		if l == nil {
			return
		}
		s.spawn(func() {
			l.count()
			s.countAfter(min(max(2*wait, firstCount), countEvery), ledger)
		})
	})
}

func (l *policyLedger) count() {
	s, c := l.store, &l.headcount
	ctx, cancel := context.WithTimeout(s.stopped, max(patience, s.timeout))
	defer cancel()
	s.calls.Add(1)
	n, err := s.client.Eval(ctx, membersSource, []string{l.prefix + membersName}, s.id, int(memberLife.Seconds())).Int64()
	if err != nil {
		return // the last count stays: this is when it is needed
	}
	// A Redis that has lost its data counts too few at first, so the count falls slowly.
	c.members.Store(max(n, c.members.Load()-1))
	c.joined.CompareAndSwap(0, int64(s.now()))
	c.known.Store(s.now()-time.Duration(c.joined.Load()) >= countEvery)
}
