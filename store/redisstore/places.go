package redisstore

import (
	"slices"
	"sync"
	"time"

	"github.com/flyball/flyball/internal/ledger"
)

const (
	// placeLife is how long Redis believes what an agent said of its places: a dead agent's are free after it.
	placeLife = 15 * time.Second
	// renewAfter leaves a live agent time to stall, or to wait out a failover.
	renewAfter = placeLife / 4
	// Renewals go this many at a time, with a gap between, so that no request waits behind them all.
	renewBatch, renewGap = 128, 5 * time.Millisecond

	// placesName follows the name of a key's allowance in the name of its places.
	placesName = ":places"
)

// placeBook is the places that this process holds under one policy. It implements ledger.Places.
// Redis is only ever told a key's whole count, as it stands when the call is sent.
type placeBook struct {
	store  *Store
	prefix string

	mu       sync.Mutex
	keys     map[ledger.KeyHash]holding // those with places, or with news for Redis
	renewing bool
}

type holding struct {
	places int
	told   time.Duration // when Redis last was, by the Store's clock
	posted bool          // an op that will tell it again is waiting
}

// placeOp is the part of an op that is about places.
type placeOp struct {
	book  *placeBook
	key   ledger.KeyHash
	limit int // zero unless a request wants a place
	tried bool
}

func (b *placeBook) newOp(key ledger.KeyHash, limit int) *op {
	o := &op{code: opAdjust, key: keyName(b.prefix, key, 0) + placesName, place: &placeOp{book: b, key: key, limit: limit}}
	if limit > 0 {
		o.code = opTake
	}
	return o
}

// TakePlace asks Redis, or reports that it cannot answer.
func (b *placeBook) TakePlace(key ledger.KeyHash, limit int) (taken, ok bool) {
	o := b.newOp(key, limit)
	ok = int64(b.store.now()) >= b.store.hurryTo.Load() && b.store.laneFor(o.key).do(o)
	return ok && o.granted > 0, ok
}

// AddPlaces tells Redis in the background, ahead of any later request of this process.
func (b *placeBook) AddPlaces(key ledger.KeyHash, n int) {
	var posted bool
	b.change(key, func(h *holding) { h.places, posted, h.posted = h.places+n, h.posted, true })
	if posted {
		return
	}
	o := b.newOp(key, 0)
	if !b.store.laneFor(o.key).post(o) {
		b.change(key, func(h *holding) { h.posted = false }) // it is left to a renewal, or to expire
	}
}

// tell returns the count for a call that is about to be sent. Once that call has the op that was
// posted, a change needs another.
func (b *placeBook) tell(key ledger.KeyHash, hasPosted bool) (places int) {
	now := b.store.now()
	b.change(key, func(h *holding) { places, h.told, h.posted = h.places, now, h.posted && !hasPosted })
	return places
}

// landed counts a place that Redis gave, before the lane sends anything more. If the request had
// stopped waiting, Redis is told the count without it.
func (p *placeOp) landed(o *op, abandoned bool) {
	switch {
	case o.granted == 0:
	case abandoned:
		p.book.AddPlaces(p.key, 0)
	default:
		p.book.change(p.key, func(h *holding) { h.places, h.told = h.places+1, o.sent })
	}
}

func (b *placeBook) change(key ledger.KeyHash, edit func(*holding)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	h := b.keys[key]
	edit(&h)
	if h.places == 0 && !h.posted {
		delete(b.keys, key)
		return
	}
	if b.keys == nil {
		b.keys = map[ledger.KeyHash]holding{}
	}
	b.keys[key] = h
	if !b.renewing {
		b.renewing = true
		time.AfterFunc(tickEvery, b.renew)
	}
}

// renew runs for as long as any place is held and the Store is open.
func (b *placeBook) renew() {
	var due []ledger.KeyHash
	b.mu.Lock()
	now := b.store.now()
	for key, h := range b.keys {
		if !h.posted && now-h.told >= renewAfter {
			due = append(due, key)
		}
	}
	again := len(b.keys) > 0 && b.store.stopped.Err() == nil
	b.renewing = again
	b.mu.Unlock()
	if !again {
		return
	}
	for batch := range slices.Chunk(due, renewBatch) {
		for _, key := range batch {
			b.AddPlaces(key, 0)
		}
		time.Sleep(renewGap)
	}
	time.AfterFunc(tickEvery, b.renew)
}
