package redisstore

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	countEvery = 2 * time.Second
	// memberLife is how long an agent that has stopped, or gone idle, is still counted.
	memberLife = time.Minute

	// membersSource notes a member for so many seconds, and counts them all.
	membersSource = `
local now = redis.call('TIME')[1]
redis.call('ZADD', KEYS[1], now + ARGV[2], ARGV[1])
redis.call('EXPIRE', KEYS[1], ARGV[2])
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now)
return redis.call('ZCARD', KEYS[1])`
)

// census counts a policy's agents through Redis, for the fallback of a fleet that has no controller.
type census struct {
	wanted  atomic.Bool
	members atomic.Int64
	due     atomic.Int64 // by the Store's clock
}

// Members is how many Stores had used the policy in the last minute, when Redis last answered.
func (l *Ledger) Members() int { return int(max(1, l.census.members.Load())) }

func (l *Ledger) countMembers() {
	s, c := l.store, &l.census
	if !c.wanted.Load() || int64(s.now()) < c.due.Load() {
		return
	}
	c.due.Store(int64(s.now() + countEvery))
	s.spawn(func() {
		ctx, cancel := context.WithTimeout(s.stopped, patience)
		defer cancel()
		s.calls.Add(1)
		// On a failure the last count stays: that is when it is needed.
		if n, err := s.client.Eval(ctx, membersSource, []string{l.prefix + "agents"}, s.id, int(memberLife.Seconds())).Int64(); err == nil {
			// A Redis that has lost its data counts too few at first, so the count falls slowly.
			c.members.Store(max(n, c.members.Load()-1))
		}
	})
}
