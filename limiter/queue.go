package limiter

import (
	"container/list"
	"time"
)

// queue holds waiting requests in lanes, best rank first and then oldest first. Only the head of
// a lane tries again. A key that has run out of rate waits in its own lane, so it holds up nobody else.
type queue struct {
	lanes  map[lane]*list.List
	length int
	// awaitedRate is the cost of the requests that were turned away while it was the rate they lacked.
	awaitedRate float64
}

func (q *queue) turnedAway(req *Request, lacked Reason) {
	if lacked == OverRate {
		q.awaitedRate += req.cost()
	}
}

// lane is sharedLane or, for one key's rate, that key behind a marker.
type lane string

// sharedLane is for slots in flight, and for the rate when there are no keys.
const sharedLane lane = ""

func (c *config) rateLane(key string) lane {
	if c.table == nil {
		return sharedLane
	}
	return lane("=" + key)
}

func (c *config) laneFor(req *Request, reason Reason) lane {
	if reason == OverRate {
		return c.rateLane(req.Key)
	}
	return sharedLane
}

type waiter struct {
	req             Request
	depth           float64
	since, deadline time.Duration
	due             time.Duration // when the rate will next allow it, once it heads its lane
	reason          Reason        // what it is waiting for
	paid            bool          // the rate was charged on the way in
	lane            lane
	element         *list.Element // nil once it has been pushed out
	wake            chan struct{}
}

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

func (c *config) ruleFor(key string) *rule {
	if e := c.exceptions[key]; e != nil {
		return &e.rule
	}
	return &c.rule
}

// outranks ignores small differences of depth, so that like tenants are served in order of arrival.
func outranks(req *Request, depth float64, w *waiter) bool {
	if mine, theirs := req.Priority.index(), w.req.Priority.index(); mine != theirs {
		return mine > theirs
	}
	return depth < w.depth-tenantSpan/4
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

// last finds the waiter that a request would stand behind, and how many it would pass.
func last(waiters *list.List, req *Request, depth float64) (e *list.Element, passed int) {
	for e = waiters.Back(); e != nil && outranks(req, depth, e.Value.(*waiter)); e = e.Prev() {
		passed++
	}
	return e, passed
}

func (q *queue) ahead(name lane, req *Request, depth float64) int {
	_, passed := last(q.lanes[name], req, depth)
	return q.lanes[name].Len() - passed
}

func (q *queue) insert(w *waiter, name lane) {
	if q.lanes == nil {
		q.lanes = map[lane]*list.List{}
	}
	waiters := q.lanes[name]
	if waiters == nil {
		waiters = list.New()
		q.lanes[name] = waiters
	}
	if before, _ := last(waiters, &w.req, w.depth); before != nil {
		w.element = waiters.InsertAfter(w, before)
	} else {
		w.element = waiters.PushFront(w)
	}
	w.lane = name
	q.length++
}

func (q *queue) remove(w *waiter) {
	if w.element == nil {
		return
	}
	waiters, wasHead := q.lanes[w.lane], w.element.Prev() == nil
	waiters.Remove(w.element)
	w.element = nil
	q.length--
	if waiters.Len() == 0 {
		delete(q.lanes, w.lane)
	} else if wasHead {
		q.wake(w.lane)
	}
}

// crowds reports whether a key's lane already holds as many as there is room left for all the others.
func (q *queue) crowds(name lane, size int) bool {
	waiters := q.lanes[name]
	return name != sharedLane && waiters != nil && waiters.Len() >= size-q.length
}

// outranked returns the last waiter of a lane, if the request outranks it.
func (q *queue) outranked(name lane, req *Request, depth float64) *waiter {
	if waiters := q.lanes[name]; waiters != nil {
		if w := waiters.Back().Value.(*waiter); outranks(req, depth, w) {
			return w
		}
	}
	return nil
}

func (q *queue) wake(name lane) {
	if waiters := q.lanes[name]; waiters != nil {
		waiters.Front().Value.(*waiter).signal()
	}
}

func (q *queue) wakeAll() {
	for name := range q.lanes {
		q.wake(name)
	}
}

func (w *waiter) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}
