package places

import (
	"strings"
	"sync"

	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/internal/verdict"
)

// Place is one request's claim on its key's cap. Asking and Abandon may be called on nil.
type Place struct {
	key   string
	limit int
	state state

	fallback ledger.Fallback
	ledger   ledger.Places // nil if there is none to ask
	hash     ledger.KeyHash
}

// state is what the Ledger has said of a Place.
type state uint8

const (
	local state = iota // the cap is not shared
	unasked
	asking
	taken
	denied
	unanswered
)

// Key is the key whose place it is.
func (p *Place) Key() string { return p.key }

// Asking reports whether the decision must stop for Ask.
func (p *Place) Asking() bool { return p != nil && p.state == asking }

// Ask may wait for the Ledger, so call it with no lock held. It reports whether the Ledger answered.
func (p *Place) Ask() bool {
	p.state = unanswered
	if p.ledger == nil {
		return false
	}
	p.hash = ledger.HashKey(p.key)
	granted, ok := p.ledger.TakePlace(p.hash, p.limit)
	switch {
	case ok && granted:
		p.state = taken
	case ok:
		p.state = denied
	}
	return ok
}

// Abandon gives back what the Ledger granted to a request that did not go ahead. It does not wait.
func (p *Place) Abandon() {
	if p != nil && p.state == taken {
		p.ledger.AddPlaces(p.hash, -1)
	}
}

// Table counts the requests in flight of each key that has any. The zero value is empty.
// It is not safe for concurrent use.
type Table struct {
	held  map[string]int
	spare sync.Pool // of Places that have been left
}

// Claim is for one of a key's limit places. sharing is nil unless they are the fleet's.
func (t *Table) Claim(key string, limit int, sharing *ledger.Sharing) *Place {
	p, ok := t.spare.Get().(*Place)
	if !ok {
		p = &Place{}
	}
	p.key, p.limit = strings.Clone(key), limit // or the compiler would put every caller's key on the heap
	if sharing != nil {
		p.state, p.fallback = unasked, sharing.Fallback
		p.ledger, _ = sharing.Ledger.(ledger.Places)
	}
	return p
}

// Judge says why p cannot be had. If it gives Admitted, p may yet be Asking. The Table holds at most
// maxKeys keys. share is this limiter's part of the fleet, and is called only if the Ledger did not answer.
func (t *Table) Judge(p *Place, maxKeys int, share func() float64) verdict.Reason {
	limit := p.limit
	switch {
	case p.state != unanswered, p.fallback == ledger.FallbackAdmit:
	case p.fallback == ledger.FallbackRefuse:
		return verdict.Unavailable
	default:
		limit = max(1, int(float64(limit)*share()+1e-9)) // rounding must not turn 6 * 1/3 into 1
	}
	if held := t.held[p.key]; p.state == denied || held >= limit || held == 0 && len(t.held) >= maxKeys {
		return verdict.OverConcurrency
	}
	if p.state == unasked {
		p.state = asking
	}
	return verdict.Admitted
}

// Enter takes a place that has just been judged free.
func (t *Table) Enter(p *Place) {
	if t.held == nil {
		t.held = map[string]int{}
	}
	t.held[p.key]++
	if p.state == unanswered && p.ledger != nil {
		p.ledger.AddPlaces(p.hash, 1) // so that the fleet counts it once the Ledger is back
		p.state = taken
	}
}

// Leave gives back a place that was entered, and must not be used again. It does not wait.
func (t *Table) Leave(p *Place) {
	if held := t.held[p.key]; held > 1 {
		t.held[p.key] = held - 1
	} else {
		delete(t.held, p.key)
	}
	p.Abandon()
	*p = Place{}
	t.spare.Put(p)
}
