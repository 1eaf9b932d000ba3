package limiter

import (
	"time"

	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/limiter/internal/keys"
	"github.com/flyball/flyball/limiter/internal/shared"
)

// Undo takes back an admission, because another limiter refused the request. The request is not
// counted, and its cost is refunded if that is Refundable. After Check, pass a zero Ticket. Do not
// call it for a Verdict that was refused or Shadowed, since those were not charged.
func (l *Limiter) Undo(t *Ticket, req Request, chargedAt, now time.Duration) {
	c := l.lock(now)
	defer l.mu.Unlock()
	if t.state != ended {
		l.releaseLocked(t)
	}
	if l.Refundable(req.Key, chargedAt, l.now) {
		l.adjustLocked(c, req.Key, -req.cost())
		l.counts.Undo(req.cost())
	} else {
		l.counts.Undo(0) // a fleet's count follows the cost admitted, so that stays too
	}
}

// Settle charges an admitted request its true cost, in place of req.Cost. The allowance may go
// into debt, which later requests wait out. A cost that is not a ValidAmount is ignored.
func (l *Limiter) Settle(req Request, cost float64, now time.Duration) {
	if !ValidAmount(cost) || !ValidAmount(req.Cost) {
		return
	}
	c := l.lock(now)
	l.adjustLocked(c, req.Key, cost-req.cost())
	l.counts.Settle(cost - req.cost())
	l.mu.Unlock()
}

// Refundable reports whether a key's charge at some time can still be given back. Once its
// window has ended, a refund would only let the next one admit more than its count.
func (l *Limiter) Refundable(key string, chargedAt, now time.Duration) bool {
	return l.config.Load().meterFor(key).SameWindow(chargedAt, now)
}

// adjustLocked charges a key's allowance with no decision, or refunds it if delta is negative.
func (l *Limiter) adjustLocked(c *config, key string, delta float64) {
	if c.scope != nil && delta != 0 && c.meterFor(key).Metered() {
		delta = c.scope.Adjust(key, l.account(c, key, l.now), delta)
	}
	h := l.hold(c, key, l.now)
	h.Meter.Adjust(h.Allowance, delta, h.Now)
	h.Release()
	l.batch.ReopenLocked()
	l.queue.RateChanged(key)
}

// hold returns a key's allowance, wherever that is kept. It needs mu unless c.inTable(key).
func (l *Limiter) hold(c *config, key string, now time.Duration) keys.Held {
	if c.table == nil {
		return keys.Held{Meter: &c.meter, Allowance: &l.single, Now: now}
	}
	return c.holdKey(key, now)
}

// account names a key's shared allowance to the Ledger. It needs mu unless c.inTable(key).
func (l *Limiter) account(c *config, key string, now time.Duration) ledger.Account {
	a := c.scope.Account(key, now)
	if a.CarryFor > 0 {
		h := l.hold(c, key, now)
		shared.Carry(&a, h)
		h.Release()
	}
	return a
}

// revisit is for news from the Ledger that comes after a decision: see shared.Config.
func (l *Limiter) revisit(key string, f func(*shared.Scope, keys.Held)) {
	c := l.lock(0)
	defer l.mu.Unlock()
	if c.scope != nil && c.meterFor(key).Metered() {
		h := l.hold(c, key, l.now)
		f(c.scope, h)
		h.Release()
	}
}
