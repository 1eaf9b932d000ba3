package queue

import (
	"container/list"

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

// behind finds the waiter that a request would stand behind, and how many it would pass.
func behind(waiters *list.List, place rank.Place) (e *list.Element, passed int) {
	for e = waiters.Back(); e != nil && place.Outranks(e.Value.(*Waiter).request.Place); e = e.Prev() {
		passed++
	}
	return e, passed
}

func (q *Queue) insert(w *Waiter, name lane) {
	if q.lanes == nil {
		q.lanes = map[lane]*list.List{}
	}
	waiters := q.lanes[name]
	if waiters == nil {
		waiters = list.New()
		q.lanes[name] = waiters
	}
	if before, _ := behind(waiters, w.request.Place); before != nil {
		w.element = waiters.InsertAfter(w, before)
	} else {
		w.element = waiters.PushFront(w)
	}
	w.lane = name
	q.length++
}

func (q *Queue) remove(w *Waiter) {
	if w.element == nil {
		return
	}
	waiters, wasHead := q.lanes[w.lane], w.heads()
	waiters.Remove(w.element)
	w.element = nil
	q.length--
	if waiters.Len() == 0 {
		delete(q.lanes, w.lane)
	} else if wasHead {
		q.wake(w.lane)
	}
}

// full reports whether a lane can take no more. A key's lane may hold only as many as there is room
// left for all the others, so that one key cannot fill the queue.
func (q *Queue) full(name lane) bool {
	room, waiters := q.config.Size-q.length, q.lanes[name]
	return room <= 0 || name != commonLane && waiters != nil && waiters.Len() >= room
}

// outranked returns the last waiter of a lane, if a request in this place outranks it.
func (q *Queue) outranked(name lane, place rank.Place) *Waiter {
	if waiters := q.lanes[name]; waiters != nil {
		if w := waiters.Back().Value.(*Waiter); place.Outranks(w.request.Place) {
			return w
		}
	}
	return nil
}

func (q *Queue) wake(name lane) {
	if waiters := q.lanes[name]; waiters != nil {
		waiters.Front().Value.(*Waiter).signal()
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
	for name := range q.lanes {
		q.wake(name)
	}
}
