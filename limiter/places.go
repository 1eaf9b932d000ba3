package limiter

import (
	"github.com/flyball/flyball/limiter/internal/shared"
)

// placesFor is the cap on one key's requests in flight, or zero if it has none.
// An exempt key has none, and a blocked one needs none.
func (p *Params) placesFor(key, plan string) int {
	if rule, special := p.Exceptions[key]; special && (rule.Unlimited || rule == Rule{}) {
		return 0
	}
	if known, ok := p.Plans[plan]; ok {
		return known.Concurrency
	}
	return p.KeyConcurrency
}

// capsKeys reports whether any key can have a cap on its requests in flight.
func (p *Params) capsKeys() bool {
	for _, plan := range p.Plans {
		if plan.Concurrency > 0 {
			return true
		}
	}
	return p.KeyConcurrency > 0
}

// Capped reports whether the request holds one of its key's places.
func (t *Ticket) Capped() bool { return t.keyPlace != nil }

// lacksPlaceLocked reports whether a request is refused under its key's cap, or must stop to ask the Ledger.
func (l *Limiter) lacksPlaceLocked(c *config, d *decision, req *Request, v *Verdict) bool {
	if d.keyPlace == nil {
		limit := c.placesFor(req.Key, req.Plan)
		if limit == 0 {
			return false
		}
		d.keyPlace = l.places.Claim(req.Key, limit, c.Shared)
	}
	switch reason := l.places.Judge(d.keyPlace, c.MaxKeys, c.scope.Share); reason {
	case Admitted:
		return d.keyPlace.Asking()
	case Unavailable:
		v.Reason, v.Wait = reason, shared.UnavailableWait
	default:
		l.refuseSlotLocked(reason, v)
	}
	return true
}

// takePlaceLocked hands an admitted request's place to its Ticket. One that only shadow mode admitted
// holds none, as if it had been refused.
func (l *Limiter) takePlaceLocked(d *decision, t *Ticket) {
	if !t.shadowed {
		l.places.Enter(d.keyPlace)
		t.keyPlace, d.keyPlace = d.keyPlace, nil
	}
}

func (l *Limiter) leavePlaceLocked(t *Ticket) {
	l.queue.PlaceFreed(t.keyPlace.Key())
	l.places.Leave(t.keyPlace)
}
