package redisstore

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/internal/rate"
	"github.com/flyball/flyball/internal/verdict"
)

// muchFuller is the part of a shard's capacity that is worth a move, after which advances start small again.
const muchFuller = 0.125

// layout is an allowance's terms, worked out for each of its shards.
type layout struct {
	terms    *ledger.Terms
	capacity float64
	shards   []rule
}

func layoutOf(t *ledger.Terms) *layout {
	p, ok := t.Derived.Load().(*layout)
	if !ok {
		p = newLayout(t)
		t.Derived.Store(p)
	}
	return p
}

// newLayout deals the capacity out in whole requests, and the rate in proportion, so that the
// shards add up to the one limit.
func newLayout(t *ledger.Terms) *layout {
	p := &layout{terms: t, capacity: t.Rule.Capacity()}
	left := p.capacity
	for n := max(1, min(float64(t.Shards), math.Floor(left))); n > 0; n-- {
		capacity, r := left, t.Rule
		if n > 1 {
			capacity = math.Floor(left / n)
		}
		left -= capacity
		if capacity != p.capacity {
			fraction := capacity / p.capacity
			r.Rate, r.Burst, r.MaxCost = r.Rate*fraction, capacity, r.MaxCost*fraction
		}
		p.shards = append(p.shards, newRule(r))
	}
	return p
}

func (p *layout) matches(t *ledger.Terms) bool {
	return p.terms == t || p.terms.Rule == t.Rule && p.terms.Shards == t.Shards
}

// takeFromShards refuses only when every shard does, so that one agent can use the whole limit.
// It starts where it last succeeded, so that a hot key needs advances from as few shards as possible.
func (a *account) takeFromShards(to *ledger.Account, c rate.Charge, now time.Duration) (best verdict.Verdict, answered bool) {
	store, mu, began := a.ledger.store, &a.stripe.mu, now
	mu.Lock()
	if to.CarryFor > 0 && !a.seeded {
		a.seedLocked(to)
	}
	first := a.next
	mu.Unlock()
	if to.Rule.Algorithm == rate.LeakyBucket {
		first = rand.N(len(a.parts)) // one shard's line must not fill while the others are empty
	}
	var charged *part
	for i := range a.parts {
		p, ask := &a.parts[(first+i)%len(a.parts)], c
		ask.Reserve *= p.rule.capacity / a.layout.capacity
		mu.Lock()
		s := p.beginLocked(to, ask, now)
		mu.Unlock()
		v, ok := p.finish(&s, to, ask)
		if ok && (!answered || !v.Refused() || v.Wait < best.Wait) {
			best, answered = v, true
		}
		now = store.now()
		if ok && !v.Refused() {
			charged = p
			break
		}
		if now-began > store.timeout/2 {
			break
		}
	}
	mu.Lock()
	defer mu.Unlock()
	if charged != nil {
		a.last, a.next = charged.index, charged.index
		a.moveOnLocked(charged, now)
	}
	best.Remaining = 0
	for i := range a.parts { // a shard that has not been asked counts as whole
		v := a.parts[i].predict(rate.Charge{}, now)
		best.Remaining, best.Reset = best.Remaining+v.Remaining, max(best.Reset, v.Reset)
	}
	return best, answered
}

// moveOnLocked leaves a bucket's shard, between advances, for one that seems much fuller.
// A full shard earns nothing, so draining the others first would lose part of the rate.
func (a *account) moveOnLocked(from *part, now time.Duration) {
	if from.rule.Window > 0 || from.held >= 1 {
		return
	}
	most := from.predict(rate.Charge{}, now).Remaining + muchFuller*from.rule.capacity
	for i := range a.parts {
		if left := a.parts[i].predict(rate.Charge{}, now).Remaining; left > most {
			most, a.next = left, i
		}
	}
}

// seedLocked starts every shard at once from what was carried, before this agent's own use is part of that.
func (a *account) seedLocked(to *ledger.Account) {
	a.seeded = true
	for i := range a.parts {
		p := &a.parts[i]
		p.usage.Used, p.askedAt = to.Carried*p.rule.capacity, a.ledger.store.now()
		o := p.newOp(opAdjust, to, 0)
		a.ledger.store.laneFor(o.key).post(o)
	}
}
