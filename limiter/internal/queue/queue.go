package queue

import (
	"strings"
	"sync"
	"time"

	"github.com/flyball/flyball/internal/rate"
	"github.com/flyball/flyball/internal/verdict"
	"github.com/flyball/flyball/limiter/internal/rank"
)

// askAgain is how often the next request for a shared place tries, since nothing says when another limiter frees one.
const askAgain = 50 * time.Millisecond

// Config says how many requests may wait, and for how long.
type Config struct {
	Size    int
	Timeout time.Duration
	// Keyed says that each key has a rate of its own.
	Keyed bool
	// KeysCapped says that OverConcurrency is for want of one of a key's own places, and CapsShared
	// that other limiters hold those too.
	KeysCapped, CapsShared bool
	// SlotsOnly lets no request join to wait for the rate.
	SlotsOnly bool
}

// Queue is one policy's waiting requests. The zero value lets none wait. It is not safe for concurrent use.
type Queue struct {
	config      Config
	lanes       map[lane]*line // the keys', while they have waiters
	common      line
	length      int
	awaitedRate float64
	spare       sync.Pool // of Waiters that have left
}

// Request is what the Queue knows of a request.
type Request struct {
	Key     string
	Plan    string
	Cost    float64
	MaxWait time.Duration
	Place   rank.Place
	// Paid says that the rate has been charged, so that only a slot is needed.
	Paid bool
}

// Waiter is a request in the Queue. Its exported methods need no lock.
type Waiter struct {
	request         Request
	since, deadline time.Duration
	wake            chan struct{}

	lacks       verdict.Reason
	due         time.Duration // when the rate will next allow it, once it heads its lane
	lane        lane
	line        *line // nil once a better request has pushed it out
	ahead, next *Waiter
}

// Request is the request as it stands now: the time that it has waited is taken off its MaxWait.
func (w *Waiter) Request(now time.Duration) Request {
	r := w.request
	r.MaxWait -= max(0, now-w.since)
	return r
}

// Wake signals when the waiter should try again before its sleep ends.
func (w *Waiter) Wake() <-chan struct{} { return w.wake }

// heads reports whether a waiter that is in a lane is the first there.
func (w *Waiter) heads() bool { return w.ahead == nil }

func (w *Waiter) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// Configure applies to the requests that come from now on. Those waiting keep their places.
func (q *Queue) Configure(c Config) { q.config = c }

// Len is how many requests are waiting.
func (q *Queue) Len() int { return q.length }

// AwaitedRate is the cost of the requests that were turned away while it was the rate that they lacked.
func (q *Queue) AwaitedRate() float64 { return q.awaitedRate }

// Blocks says what a newcomer must be refused for, if it would otherwise take the rate or a slot from
// a waiter of its own rank or better. For the rate, which m gives, it also estimates the wait.
func (q *Queue) Blocks(r *Request, needsSlot bool, m *rate.Meter, now time.Duration) (verdict.Reason, time.Duration) {
	for _, name := range [2]lane{q.laneFor(r.Key, verdict.OverRate), commonLane} {
		waiters := q.waitersIn(name)
		if waiters == nil {
			continue
		}
		switch head := waiters.head; {
		case r.Place.Outranks(head.request.Place):
		case head.lacks != verdict.OverRate && needsSlot:
			return head.lacks, 0
		case head.lacks == verdict.OverRate && !r.Paid:
			_, passed := waiters.behind(r.Place)
			ahead := float64(waiters.length-passed) * head.request.Cost
			return verdict.OverRate, rate.Nanos(float64(max(0, head.due-now)) + ahead*m.Interval())
		}
	}
	return verdict.Admitted, 0
}

// curable reports whether waiting can end a refusal.
func curable(r verdict.Reason) bool {
	return r == verdict.OverRate || r == verdict.Overloaded || r == verdict.OverConcurrency
}

// Accepts reports whether a request that v refuses can wait, and could be served in time.
// If all that it lacks is room in the queue, v becomes QueueFull.
func (q *Queue) Accepts(r *Request, v *verdict.Verdict) bool {
	patience := min(r.MaxWait, q.config.Timeout)
	if q.config.Size == 0 || patience <= 0 || !curable(v.Reason) {
		return false
	}
	if v.Reason == verdict.OverRate && (v.Wait > patience || q.config.SlotsOnly) {
		return false
	}
	if name := q.laneFor(r.Key, v.Reason); q.full(name) && q.outranked(name, r.Place) == nil {
		q.turnAway(r.Cost, v.Reason)
		v.Reason, v.Wait = verdict.QueueFull, max(v.Wait, q.config.Timeout)
		return false
	}
	return true
}

// Join adds a request that the Queue has just accepted, in place of a lower one if it is full.
// It turns v into the time to sleep.
func (q *Queue) Join(r *Request, v *verdict.Verdict, now time.Duration) *Waiter {
	name := q.laneFor(r.Key, v.Reason)
	if q.full(name) {
		dismissed := q.outranked(name, r.Place)
		q.remove(dismissed)
		dismissed.signal()
	}
	w, ok := q.spare.Get().(*Waiter)
	if !ok {
		w = &Waiter{wake: make(chan struct{}, 1)}
	}
	// The key is copied, or the compiler would put every caller's key on the heap.
	w.request = Request{Key: strings.Clone(r.Key), Plan: strings.Clone(r.Plan), Cost: r.Cost, MaxWait: r.MaxWait, Place: r.Place, Paid: r.Paid}
	w.since, w.deadline, w.lacks = now, now+min(r.MaxWait, q.config.Timeout), v.Reason
	q.insert(w, name)
	q.sleep(w, v, now)
	return w
}

// Turn refuses a waiter in v unless it heads its lane, or all may try.
func (q *Queue) Turn(w *Waiter, all bool, v *verdict.Verdict, now time.Duration) {
	switch {
	case w.line == nil:
		v.Reason, v.Wait = verdict.QueueFull, q.config.Timeout
	case w.heads() || all:
	case now < w.deadline:
		v.Reason = w.lacks
	default:
		v.Reason, v.Wait = verdict.Expired, q.config.Timeout
	}
}

// Keeps reports whether a waiter that v refuses can still be served in time, and if so turns v into
// the time to sleep. If its time has run out, v becomes Expired.
func (q *Queue) Keeps(w *Waiter, v *verdict.Verdict, now time.Duration) bool {
	if !curable(v.Reason) || w.line == nil {
		return false
	}
	w.lacks = v.Reason
	if left := w.deadline - now; left <= 0 || v.Reason == verdict.OverRate && v.Wait > left {
		v.Reason = verdict.Expired
		return false
	}
	if name := q.laneFor(w.request.Key, w.lacks); name != w.lane && w.heads() {
		q.remove(w)
		q.insert(w, name)
	}
	q.sleep(w, v, now)
	return true
}

// sleep turns a refusal into how long to sleep: until the rate allows it, for a request that is next
// for the rate, and otherwise until its deadline.
func (q *Queue) sleep(w *Waiter, v *verdict.Verdict, now time.Duration) {
	wait := w.deadline - now
	if w.lacks == verdict.OverRate && w.heads() {
		wait, w.due = v.Wait, now+v.Wait
	}
	if w.lacks == verdict.OverConcurrency && q.config.CapsShared && w.heads() {
		wait = min(wait, askAgain)
	}
	*v = verdict.Verdict{Wait: wait}
}

// Leave takes out a waiter that has its final verdict, and returns how long it waited. w must not be used again.
// If it takes the last slot under the fixed cap, the next that lacks one can sleep on until SlotFreed.
func (q *Queue) Leave(w *Waiter, final verdict.Reason, lastSlot bool, now time.Duration) time.Duration {
	if next := q.unlink(w); next != nil && (!lastSlot || next.lacks != verdict.OverConcurrency) {
		next.signal()
	}
	if final == verdict.QueueFull || final == verdict.Expired {
		q.turnAway(w.request.Cost, w.lacks)
	}
	waited := now - w.since
	select {
	case <-w.wake: // or it would wake the next request to have w
	default:
	}
	*w = Waiter{wake: w.wake}
	q.spare.Put(w)
	return waited
}

func (q *Queue) turnAway(cost float64, lacked verdict.Reason) {
	if lacked == verdict.OverRate {
		q.awaitedRate += cost
	}
}
