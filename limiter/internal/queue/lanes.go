package queue

import (
	"github.com/flyball/flyball/internal/verdict"
	"github.com/flyball/flyball/limiter/internal/rank"
)

// lane is commonLane or, for one key's rate and places, that key behind a marker.
type lane string

// commonLane is for slots in flight, and for the rate when there are no keys.
const commonLane lane = ""

func (q *Queue) laneFor(key string, lacks verdict.Reason) lane {
	if lacks == verdict.OverRate && q.config.Keyed || lacks == verdict.OverConcurrency && q.config.KeysCapped {
		return lane("=" + key)
	}
	return commonLane
}

// waitersIn is nil if the lane is empty.
func (q *Queue) waitersIn(name lane) *line {
	switch {
	case name != commonLane:
		return q.lanes[name]
	case q.common.length > 0:
		return &q.common
	}
	return nil
}

// keyLine adds a key's lane if there is none.
func (q *Queue) keyLine(name lane) *line {
	if q.lanes == nil {
		q.lanes = map[lane]*line{}
	}
	if q.lanes[name] == nil {
		q.lanes[name] = &line{}
	}
	return q.lanes[name]
}

func (q *Queue) insert(w *Waiter, name lane) {
	waiters := &q.common
	if name != commonLane {
		waiters = q.keyLine(name)
	}
	waiters.insert(w)
	w.lane = name
	q.length++
}

func (q *Queue) remove(w *Waiter) {
	if next := q.unlink(w); next != nil {
		next.signal()
	}
}

// unlink takes a waiter out of its lane, and returns the one that now heads the lane in its place, if any.
func (q *Queue) unlink(w *Waiter) *Waiter {
	if w.line == nil {
		return nil
	}
	waiters, wasHead := w.line, w.heads()
	waiters.remove(w)
	q.length--
	if waiters.length == 0 {
		delete(q.lanes, w.lane)
	} else if wasHead {
		return waiters.head
	}
	return nil
}

// full reports whether a lane can take no more. A key's lane may hold only as many as there is room
// left for all the others, so that one key cannot fill the queue.
func (q *Queue) full(name lane) bool {
	room, waiters := q.config.Size-q.length, q.waitersIn(name)
	return room <= 0 || name != commonLane && waiters != nil && waiters.length >= room
}

// outranked returns the last waiter of a lane, if a request in this place outranks it.
func (q *Queue) outranked(name lane, place rank.Place) *Waiter {
	if waiters := q.waitersIn(name); waiters != nil && place.Outranks(waiters.last.request.Place) {
		return waiters.last
	}
	return nil
}

func (q *Queue) wake(name lane) {
	if waiters := q.waitersIn(name); waiters != nil {
		waiters.head.signal()
	}
}

// SlotFreed wakes the request that is next for a slot.
func (q *Queue) SlotFreed() {
	if q.length > 0 {
		q.wake(commonLane)
	}
}

// PlaceFreed wakes the request that is next for one of a key's places.
func (q *Queue) PlaceFreed(key string) {
	if q.length > 0 {
		q.wake(q.laneFor(key, verdict.OverConcurrency))
	}
}

// RateChanged wakes the request that is next for a key's rate.
func (q *Queue) RateChanged(key string) {
	if q.length > 0 {
		q.wake(q.laneFor(key, verdict.OverRate))
	}
}

// WakeAll wakes the head of every lane.
func (q *Queue) WakeAll() {
	q.wake(commonLane)
	for name := range q.lanes {
		q.wake(name)
	}
}
