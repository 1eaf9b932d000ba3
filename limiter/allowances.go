package limiter

import (
	"time"

	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/limiter/internal/keys"
	"github.com/flyball/flyball/limiter/internal/shared"
)

// Undo takes back an admission, because another limiter refused the request. The request is not
// counted, and its cost is refunded if that is Refundable. After Check, pass a zero Ticket. Do not
// call it for a Verdict that was refused or Shadowed, since those are not counted as admitted.
func (l *Limiter) Undo(t *Ticket, req Request, chargedAt, now time.Duration) {
	c := l.lock(now)
	defer l.mu.Unlock()
	if t.state != ended {
		l.releaseLocked(t)
	}
	if l.Refundable(req, chargedAt, l.now) {
		l.adjustLocked(c, &req, -req.cost())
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
	l.adjustLocked(c, &req, cost-req.cost())
	l.counts.Settle(cost - req.cost())
	l.mu.Unlock()
}

// Refundable reports whether a request's charge at some time can still be given back. Once its
// window has ended, a refund would only let the next one admit more than its count.
func (l *Limiter) Refundable(req Request, chargedAt, now time.Duration) bool {
	return l.config.Load().limitOf(&req).meter.SameWindow(chargedAt, now)
}

// adjustLocked charges a key's allowance with no decision, or refunds it if delta is negative.
func (l *Limiter) adjustLocked(c *config, req *Request, delta float64) {
	lim := c.limitOf(req)
	if c.scope != nil && delta != 0 && lim.meter.Metered() {
		delta = c.scope.Adjust(req.Key, l.account(c, req.Key, lim, l.now), delta)
	}
	h := l.hold(c, req.Key, lim, l.now)
	h.Meter.Adjust(h.Allowance, delta, h.Now)
	h.Release()
	l.batch.ReopenLocked()
	l.queue.RateChanged(req.Key)
}

// hold returns a key's allowance, wherever that is kept. It needs mu unless c.inTable(key).
func (l *Limiter) hold(c *config, key string, lim limit, now time.Duration) keys.Held {
	switch {
	case c.table == nil:
		return keys.Held{Meter: &c.meter, Allowance: &l.single, Now: now}
	case lim.exception != nil:
		return lim.exception.count.hold(lim.meter, now)
	}
	return c.table.Hold(key, c.rules, lim.rule, now)
}

// copyLocked is hold for reading. It adds no key to the table.
func (l *Limiter) copyLocked(c *config, key string, lim limit) count {
	switch {
	case c.table == nil:
		return count{l.single, &c.meter}
	case lim.exception != nil:
		return lim.exception.count
	}
	h := c.table.Copy(key, l.now)
	l.now = h.Now
	return count{*h.Allowance, h.Meter}
}

// account names a key's shared allowance to the Ledger. It needs mu unless c.inTable(key).
func (l *Limiter) account(c *config, key string, lim limit, now time.Duration) ledger.Account {
	a := c.scope.Account(key, lim.rule, now)
	if a.CarryFor > 0 {
		h := l.hold(c, key, lim, now)
		shared.Carry(&a, h)
		h.Release()
	}
	return a
}

// revisit is for news from the Ledger that comes after a decision: see shared.Config.
func (l *Limiter) revisit(key, plan string, f func(*shared.Scope, keys.Held)) {
	c := l.lock(0)
	defer l.mu.Unlock()
	if lim := c.limitOf(&Request{Key: key, Plan: plan}); c.scope != nil && lim.meter.Metered() {
		h := l.hold(c, key, lim, l.now)
		f(c.scope, h)
		h.Release()
	}
}
