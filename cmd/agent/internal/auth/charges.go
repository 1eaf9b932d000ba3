package auth

import (
	"hash/maphash"
	"sync"
)

// rememberedCharges is how many later charges a charge outlasts, at least.
const rememberedCharges = 100_000

// chargeLog remembers which policies recent requests have paid, because nginx asks again after
// each internal redirect. A request with no ID is never remembered.
type chargeLog struct {
	seed maphash.Seed

	mu            sync.Mutex
	recent, older map[uint64]struct{}
}

func newChargeLog() *chargeLog {
	return &chargeLog{seed: maphash.MakeSeed(), recent: map[uint64]struct{}{}, older: map[uint64]struct{}{}}
}

func (c *chargeLog) has(requestID, policy string) bool {
	if requestID == "" {
		return false
	}
	hash := maphash.Comparable(c.seed, [2]string{requestID, policy})
	c.mu.Lock()
	defer c.mu.Unlock()
	_, recent := c.recent[hash]
	_, older := c.older[hash]
	return recent || older
}

func (c *chargeLog) add(requestID, policy string) {
	if requestID == "" {
		return
	}
	hash := maphash.Comparable(c.seed, [2]string{requestID, policy})
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.recent) >= rememberedCharges {
		clear(c.older)
		c.recent, c.older = c.older, c.recent
	}
	c.recent[hash] = struct{}{}
}
