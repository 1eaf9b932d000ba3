package limiter

import "time"

// Queued reports whether the request is still waiting for its verdict.
func (t *Ticket) Queued() bool { return t.waiter != nil }

// Wake signals when a Queued ticket should be polled early.
func (t *Ticket) Wake() <-chan struct{} { return t.waiter.wake }

// Poll tries a Queued ticket again. While the ticket stays Queued, sleep until Wake signals or the
// Verdict's Wait has passed, and poll again; the same goes for the Verdict that Acquire gave.
// To give up, call Drop.
func (l *Limiter) Poll(t *Ticket, now time.Duration) (v Verdict) {
	c := l.lock(now)
	defer l.mu.Unlock()
	w := t.waiter
	switch {
	case w.element == nil:
		v.Reason, v.Wait = QueueFull, c.QueueTimeout
	case w.element.Prev() == nil || c.Shadow:
		if req := w.req; l.hasSlot(c, w.depth, &v) && !w.paid {
			req.MaxWait -= l.now - w.since
			l.charge(c, &req, w.depth, true, &v)
		}
		if v.Refused() && !c.Shadow && l.keepWaiting(c, w, &v) {
			return v
		}
	case l.now < w.deadline:
		return Verdict{Wait: w.deadline - l.now}
	default:
		v.Reason, v.Wait = Expired, c.QueueTimeout
	}
	l.leaveQueue(c, t, &v)
	return v
}

// keepWaiting turns the refusal of a lane's head into a time to sleep, if it can still be served.
func (l *Limiter) keepWaiting(c *config, w *waiter, v *Verdict) bool {
	if !curable(v.Reason) || w.element == nil {
		return false
	}
	left := w.deadline - l.now
	if w.reason = v.Reason; left <= 0 || v.Reason == OverRate && v.Wait > left {
		v.Reason = Expired
		return false
	}
	if c.laneFor(&w.req, w.reason) != w.lane {
		l.queue.remove(w)
		l.queue.insert(w, c.laneFor(&w.req, w.reason))
	}
	*v = w.nap(v.Wait, l.now)
	return true
}

func curable(r Reason) bool { return r == OverRate || r == Overloaded || r == OverConcurrency }

// nap is the Verdict of a request that goes on waiting.
func (w *waiter) nap(untilTokens, now time.Duration) Verdict {
	if w.reason == OverRate && w.element.Prev() == nil {
		w.due = now + untilTokens
		return Verdict{Wait: untilTokens}
	}
	return Verdict{Wait: w.deadline - now}
}

// behindQueue refuses a newcomer that would overtake a waiting request of its own rank or better.
func (l *Limiter) behindQueue(c *config, req *Request, depth float64, needsSlot bool, v *Verdict) bool {
	for _, name := range [2]lane{c.rateLane(req.Key), sharedLane} {
		waiters := l.queue.lanes[name]
		if waiters == nil {
			continue
		}
		head := waiters.Front().Value.(*waiter)
		if outranks(req, depth, head) || head.reason != OverRate && !needsSlot {
			continue
		}
		v.Reason, v.Wait = head.reason, l.latency.recent
		if head.reason == OverRate {
			queued := float64(l.queue.ahead(name, req, depth)) * head.req.cost()
			v.Wait = nanos(float64(max(0, head.due-l.now)) + queued*c.ruleFor(req.Key).interval)
		}
		return true
	}
	return false
}

// enqueue gives a refused request a place, if it could be served in time, and sets v to match.
func (l *Limiter) enqueue(c *config, req *Request, depth float64, v *Verdict) *waiter {
	patience := min(req.MaxWait, c.QueueTimeout)
	if patience <= 0 || !curable(v.Reason) || v.Reason == OverRate && (v.Wait > patience || c.RateGatesQueue) {
		return nil
	}
	name := c.laneFor(req, v.Reason)
	var dismissed *waiter
	if l.queue.length >= c.QueueSize || l.queue.crowds(name, c.QueueSize) {
		if dismissed = l.queue.outranked(name, req, depth); dismissed == nil {
			l.queue.turnedAway(req, v.Reason)
			v.Reason, v.Wait = QueueFull, max(v.Wait, c.QueueTimeout)
			return nil
		}
	}
	if c.RateGatesQueue {
		var entry Verdict
		if l.charge(c, req, depth, false, &entry); entry.Refused() {
			*v = entry
			return nil
		}
		if l.queue.length >= c.QueueSize && (dismissed == nil || dismissed.element == nil) { // it filled during a Ledger's answer
			l.adjust(l.config.Load(), req.Key, -req.cost())
			v.Reason, v.Wait = QueueFull, c.QueueTimeout
			return nil
		}
	}
	if dismissed != nil {
		l.queue.remove(dismissed)
		dismissed.signal()
	}
	w := &waiter{
		req: *req, depth: depth, since: l.now, deadline: l.now + patience,
		reason: v.Reason, paid: c.RateGatesQueue, wake: make(chan struct{}, 1),
	}
	l.queue.insert(w, name)
	if w.paid && c.Shared != nil {
		w.signal() // a slot may have come free during the Ledger's answer
	}
	*v = w.nap(v.Wait, l.now)
	return w
}

func (l *Limiter) leaveQueue(c *config, t *Ticket, v *Verdict) {
	w := t.waiter
	*t = Ticket{}
	l.queue.remove(w)
	if v.Reason == QueueFull || v.Reason == Expired {
		l.queue.turnedAway(&w.req, w.reason)
	}
	l.waits.observe(l.now - w.since)
	l.conclude(c, &w.req, t, v)
}
