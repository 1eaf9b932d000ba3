package redisstore

import (
	"math"
	"time"

	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/internal/rate"
	"github.com/flyball/flyball/limiter"
)

const (
	// leaseLife is how long leased tokens may be spent. A lease is sized to last half as long.
	leaseLife = 100 * time.Millisecond
	leaseSpan = leaseLife / 2
	// A key with most of its allowance left may lease for as long as memory, in amounts so small,
	// at most a slowShare of the allowance, that no other agent will miss them.
	slowSpan  = memory * 6 / 10
	slowShare = 0.002
	// minLease requests make a lease worth the call that may be needed to give some back.
	minLease = 4
	// memory is how long Redis's last answer is trusted. Other agents only add to what is used,
	// so within that time only a refund or a reset could make a refusal wrong.
	memory = time.Second
	// refillPause is the longest that a hot key with an empty allowance lets tokens gather.
	refillPause = 20 * time.Millisecond
)

// part is this process's view of one Redis key. Its stripe's mu guards it.
// Times are by the Store's clock, except for usage.At and leasedAt.
type part struct {
	*account
	index int
	rule  *rule

	usage     rate.Usage    // as Redis last gave it, with what this process holds counted as used
	askedAt   time.Duration // when that was asked for
	trustedTo time.Duration

	held      float64 // leased and not yet spent
	leasedAt  time.Duration
	leaseEnds time.Duration
	expiry    *time.Timer
	leasing   chan struct{} // closed when the lease that is on its way has come

	pauseEnds    time.Duration
	pauseReserve float64 // requests that must leave less than this are not paused

	// The cost asked for in about the last leaseSpan, and in about the last slowSpan, as of weighed.
	demand, slowDemand float64
	weighed            time.Duration
	newlyDue           float64 // and since then
}

// take releases the stripe's lock while it waits for Redis.
func (p *part) take(to *ledger.Account, c rate.Charge, now time.Duration) (limiter.Verdict, bool) {
	p.newlyDue += c.Cost
	if v, ok := p.decide(c, now); ok {
		return v, true
	}
	store, mu := p.ledger.store, &p.stripe.mu
	if int64(now) < store.hurryTo.Load() {
		return limiter.Verdict{}, false
	}
	if leasing := p.leasing; leasing != nil {
		mu.Unlock()
		<-leasing
		mu.Lock()
		now = store.now()
		if v, ok := p.decide(c, now); ok {
			return v, true
		}
	}
	o := p.newOp(opTake, to, c.Cost)
	o.room = p.rule.gauge.Room(c)
	if p.leasing == nil && p.cached {
		o.extra, o.life = p.leaseSize(c.Cost, now)
		if o.extra > 0 {
			p.leasing, p.pauseReserve = make(chan struct{}), c.Reserve
		}
	}
	if c.Cost > max(p.rule.capacity, p.rule.MaxCost) { // it fits the whole allowance, but not this shard
		o.room = -1
	}
	mu.Unlock()
	answered := store.laneFor(o.key).do(o)
	mu.Lock()
	if !answered {
		if o.extra > 0 {
			p.endLeasing()
		}
		return limiter.Verdict{}, false
	}
	return p.verdict(o, c), true
}

// verdict puts Redis's decision into words. Where rounding makes the two differ, Redis is right.
func (p *part) verdict(o *op, c rate.Charge) limiter.Verdict {
	v := p.rule.gauge.Judge(o.usage, c, o.usage.At)
	switch {
	case o.granted > 0 && v.Refused():
		v.Reason, v.Wait = limiter.Admitted, 0
	case o.granted == 0:
		if !v.Refused() {
			v.Reason, v.Wait = limiter.OverRate, time.Microsecond
		}
		v.Wait = max(v.Wait, p.pauseEnds-o.sent)
	}
	return v
}

// decide answers without Redis, if it can: from the lease, or because Redis would refuse.
func (p *part) decide(c rate.Charge, now time.Duration) (v limiter.Verdict, ok bool) {
	if now >= p.trustedTo {
		return v, false
	}
	if p.held > 0 && now >= p.leaseEnds {
		p.giveBack()
	}
	v = p.predict(c, now)
	switch {
	case !v.Refused() && p.held >= c.Cost:
		p.held -= c.Cost
		return v, true
	case now < p.pauseEnds && c.Reserve >= p.pauseReserve && v.Reason != limiter.BadCost:
		if !v.Refused() {
			v.Reason, v.Remaining = limiter.OverRate, 0
		}
		v.Wait = max(v.Wait, p.pauseEnds-now)
	}
	return v, v.Refused()
}

// predict is the verdict if no other agent has used anything since Redis last answered.
func (p *part) predict(c rate.Charge, now time.Duration) limiter.Verdict {
	spent := p.usage
	spent.Used = max(0, spent.Used-p.held)
	return p.rule.gauge.Judge(spent, c, spent.At+max(0, now-p.askedAt))
}

// leaseSize is the demand expected in the first half or so of a lease's life, or zero for a key
// that is too quiet to lease for.
func (p *part) leaseSize(cost float64, now time.Duration) (size float64, life time.Duration) {
	// Exponential averages, with what is newly due spread evenly since they were last taken.
	weigh := func(demand *float64, span time.Duration) {
		spans := float64(max(1, now-p.weighed)) / float64(span)
		*demand += (p.newlyDue/spans - *demand) * -math.Expm1(-spans)
	}
	weigh(&p.demand, leaseSpan)
	weigh(&p.slowDemand, slowSpan)
	p.weighed, p.newlyDue = now, 0

	size, life = p.demand, leaseLife
	if slow := min(p.slowDemand, slowShare*p.rule.capacity); slow > size && p.usage.Used+p.usage.Before < p.rule.capacity/2 {
		size, life = slow, memory
	}
	size = math.Floor(min(size, p.rule.maxLease-p.held))
	if size < minLease*cost {
		return 0, 0
	}
	return size, life
}

func (p *part) newOp(code opcode, to *ledger.Account, amount float64) *op {
	return &op{
		code: code, key: keyName(p.ledger.prefix, p.key, p.index), rule: p.rule,
		age: to.Age, carried: to.Carried, keep: to.CarryFor, amount: amount, part: p,
	}
}

// hear takes in an answer that came in time.
func (p *part) hear(o *op) {
	p.stripe.mu.Lock()
	defer p.stripe.mu.Unlock()
	p.usage, p.askedAt, p.trustedTo = o.usage, o.sent, o.sent+memory
	p.usage.Used += o.granted
	if o.extra > 0 {
		p.endLeasing()
		p.lease(o)
	}
}

func (p *part) endLeasing() {
	close(p.leasing)
	p.leasing = nil
}

// lease keeps what Redis granted beyond the request's own cost.
func (p *part) lease(o *op) {
	now, leased := p.ledger.store.now(), max(0, math.Round(o.granted-o.amount))
	if leased < o.extra && p.rule.Algorithm != limiter.FixedWindow {
		// Asking for each token as it is earned would cost a call for each. The pause loses none,
		// since no more than a lease can gather during it.
		longest := min(refillPause*time.Duration(len(p.parts)), leaseLife)
		if p.rule.Window > 0 {
			longest = min(longest, p.rule.Window/100) // what gathers as a window ends is lost
		}
		p.pauseEnds = o.sent + time.Duration(min(o.extra/p.rule.Rate, longest.Seconds())*float64(time.Second))
	}
	if leased == 0 {
		return
	}
	if now >= p.leaseEnds {
		p.giveBack()
	}
	life := o.life
	if window := p.rule.Window; window > 0 {
		life = min(life, window-o.usage.At%window)
	}
	p.held, p.leasedAt, p.leaseEnds = p.held+leased, o.usage.At, o.sent+life
	if p.expiry == nil {
		p.expiry = time.AfterFunc(p.leaseEnds-now, p.expire)
	} else {
		p.expiry.Reset(p.leaseEnds - now)
	}
}

func (p *part) expire() {
	p.stripe.mu.Lock()
	defer p.stripe.mu.Unlock()
	if p.ledger.store.now() >= p.leaseEnds {
		p.giveBack()
	}
}

// giveBack ends the lease.
func (p *part) giveBack() {
	if p.held > 0 {
		o := p.newOp(opGiveBack, &ledger.Account{}, p.held)
		o.usedAt, o.part = p.leasedAt, nil
		p.ledger.store.laneFor(o.key).post(o)
		p.usage.Used = max(0, p.usage.Used-p.held)
	}
	p.held, p.leaseEnds = 0, 0
}

// adjust settles against the lease where it can.
func (p *part) adjust(to *ledger.Account, delta float64, now time.Duration) bool {
	if held := p.held - delta; now < p.leaseEnds && held >= 0 && held <= p.rule.maxLease {
		p.held = held
		return true
	}
	if delta > 0 {
		p.giveBack() // a debt stops the lease being spent
	} else {
		p.pauseEnds = 0
	}
	o := p.newOp(opAdjust, to, delta)
	if !p.ledger.store.laneFor(o.key).offer(o) {
		return false
	}
	p.usage.Used = max(0, p.usage.Used+delta)
	return true
}
