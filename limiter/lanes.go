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

// outranks ignores small differences of depth, so that like tenants are served in order of arrival.
func outranks(req *Request, depth float64, w *waiter) bool {
	if mine, theirs := req.Priority.index(), w.req.Priority.index(); mine != theirs {
		return mine > theirs
	}
	return depth < w.depth-tenantSpan/4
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
