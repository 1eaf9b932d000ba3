package permits

import (
	"container/heap"
	"encoding/hex"
	"time"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/internal/ends"
)

// tableBytes bounds what the permits take, and entryBytes is about what one does for each policy, without its key.
const tableBytes, entryBytes = 64 << 20, 512

// token is random, or made from a random Name, so that only the caller who knows it can end a permit.
type token [16]byte

// parseToken gives the zero token, which no permit has, for any other text.
func parseToken(text string) (t token) {
	if len(text) != hex.EncodedLen(len(t)) {
		return token{}
	}
	if _, err := hex.Decode(t[:], []byte(text)); err != nil {
		return token{}
	}
	return t
}

// stage is how much of its place a permit still has.
type stage uint8

const (
	timed  stage = iota // all of it, unless it is doubted, and its end gives a latency
	held                // that of a stream, or under a fixed cap alone
	lapsed              // none
)

// entry is a permit that is out.
type entry struct {
	permit agent.Permit
	token  token
	watch  *watch
	needs  needs
	bytes  int
	// echo says that the request was refused, so its end only shows that ends arrive.
	echo bool
	// overdue says that it has been counted as expired, and began that its first token has been reported.
	overdue, began bool

	stage stage
	// due is when it is next to be looked at. expires is set if it has a place under a guard.
	issued, due, expires time.Duration
	index                int // in its heap
}

// table holds the permits that are out, and moves them on as they fall due. It reads no clock, and is
// not safe for concurrent use.
type table struct {
	entries map[token]*entry
	// Lapsed permits are apart, since they are the first to be forgotten when room runs out.
	live, lapsed byDue
	bytes        int
}

// add takes a permit that was issued now.
func (t *table) add(e *entry, now time.Duration) {
	for t.bytes += e.bytes; t.bytes > tableBytes && len(t.entries) > 0; {
		if len(t.lapsed) == 0 {
			t.live[0].expire(now)
			t.lapse(t.live[0])
		}
		t.remove(t.lapsed[0])
	}
	e.issued = now
	switch {
	case e.echo:
		e.due = now + ends.EchoLife
	case e.needs.target > 0:
		e.expires = now + e.watch.Life(e.needs.target)
		e.due = e.nextLook(now)
	default:
		e.due = e.heldUntil()
	}
	t.entries[e.token] = e
	heap.Push(&t.live, e)
}

// remove forgets a permit, and leaves it to the caller to end.
func (t *table) remove(e *entry) {
	from := &t.live
	if e.stage == lapsed {
		from = &t.lapsed
	}
	heap.Remove(from, e.index)
	delete(t.entries, e.token)
	t.bytes -= e.bytes
}

// advance moves on every permit that is due.
func (t *table) advance(now time.Duration) {
	for len(t.live) > 0 && t.live[0].due <= now {
		e := t.live[0]
		if e.stage == timed && now < e.expires {
			e.review(now)
			heap.Fix(&t.live, 0)
			continue
		}
		e.expire(now)
		if e.needs.capped && !e.echo && e.heldUntil() > now {
			e.permit.Pause() // or under first_token it would keep its place in the guard too
			t.hold(e)
		} else {
			t.lapse(e)
		}
	}
	for len(t.lapsed) > 0 && t.lapsed[0].due <= now {
		t.remove(t.lapsed[0])
	}
}

// hold treats a request as a stream, which has no latency and keeps only the places that streams do.
func (t *table) hold(e *entry) {
	e.permit.Stream()
	e.stage, e.due = held, e.heldUntil()
	heap.Fix(&t.live, e.index)
}

func (t *table) lapse(e *entry) {
	e.permit.Drop()
	heap.Remove(&t.live, e.index)
	e.stage, e.due = lapsed, e.issued+ends.LongestLife
	heap.Push(&t.lapsed, e)
}

// review pauses a permit if it is to be doubted.
func (e *entry) review(now time.Duration) {
	e.due = e.nextLook(now)
	if now-e.issued >= e.watch.Usual(e.needs.target) && e.watch.TakeDoubt() {
		e.permit.Pause()
		e.due = e.expires
	}
}

// nextLook is when a permit may be doubted, or else when it expires.
func (e *entry) nextLook(now time.Duration) time.Duration {
	if e.needs.streams {
		return e.expires
	}
	return min(max(e.issued+e.watch.Usual(e.needs.target), now+advanceEvery), e.expires)
}

func (e *entry) heldUntil() time.Duration {
	return e.issued + max(e.watch.Hold(e.needs.holdTarget), e.needs.hold)
}

// expire counts a permit as overdue, once.
func (e *entry) expire(now time.Duration) {
	if e.overdue {
		return
	}
	e.overdue = true
	e.watch.Expired(e.issued, now)
	e.watch.announce()
	if !e.echo {
		e.watch.expired++
	}
}

// byDue is a heap with the soonest first.
type byDue []*entry

func (h byDue) Len() int           { return len(h) }
func (h byDue) Less(i, j int) bool { return h[i].due < h[j].due }

func (h byDue) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *byDue) Push(x any) {
	e := x.(*entry)
	e.index, *h = len(*h), append(*h, e)
}

func (h *byDue) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return e
}
