package redisstore

import (
	"math"
	"time"

	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/internal/rate"
	"github.com/flyball/flyball/internal/verdict"
)

const (
	// advanceLife is how long an advance may be spent. An advance is sized to last half as long.
	advanceLife = 100 * time.Millisecond
	advanceSpan = advanceLife / 2
	// A key with most of its allowance left may draw an advance that lasts as long as memory, in amounts so small,
	// at most a slowShare of the allowance, that no other agent will miss them.
	slowSpan  = memory * 6 / 10
	slowShare = 0.002
	// minAdvance requests make an advance worth the call that may be needed to give some back.
	minAdvance = 4
	// memory is how long Redis's last answer is trusted. Other agents only add to what is used,
	// so within that time only a refund or a reset could make a refusal wrong.
	memory = time.Second
	// refillPause is the longest that a hot key with an empty allowance lets tokens gather.
	refillPause = 20 * time.Millisecond
)

// part is this process's view of one Redis key. Its stripe's mu guards it, and every method
// needs that held but for finish, hear and expire.
// Times are by the Store's clock, except for usage.At and drawnAt.
type part struct {
	*account
	index int
	rule  *rule

	usage     rate.Usage    // as Redis last gave it, with what this process holds counted as used
	askedAt   time.Duration // when that was asked for
	trustedTo time.Duration

	held        float64 // advanced and not yet spent
	drawnAt     time.Duration
	advanceEnds time.Duration
	expiry      *time.Timer
	drawing     chan struct{} // closed when the advance that is on its way has come

	pauseEnds    time.Duration
	pauseReserve float64 // requests that must leave less than this are not paused

	// The cost asked for in about the last advanceSpan, and in about the last slowSpan, as of weighed.
	demand, slowDemand float64
	weighed            time.Duration
	newlyDue           float64 // and since then
}

// step is what a request does next: it has its verdict, waits for an advance that is on its way, or
// asks Redis. The zero step means that Redis cannot answer.
type step struct {
	verdict verdict.Verdict
	decided bool
	await   chan struct{}
	ask     *op
}

// beginLocked is a new request's first step. Pass it to finish.
func (p *part) beginLocked(to *ledger.Account, c rate.Charge, now time.Duration) (s step) {
	p.newlyDue += c.Cost
	s.verdict, s.decided = p.decide(c, now)
	switch {
	case s.decided || int64(now) < p.ledger.store.hurryTo.Load():
	case p.drawing != nil:
		s.await = p.drawing
	default:
		s.ask = p.question(to, c, now)
	}
	return s
}

// question is the op that asks Redis for a charge, and for an advance too if the key is hot.
func (p *part) question(to *ledger.Account, c rate.Charge, now time.Duration) *op {
	o := p.newOp(opTake, to, c.Cost)
	o.room = p.rule.meter.Room(c)
	if c.Cost > max(p.rule.capacity, p.rule.MaxCost) { // it fits the whole allowance, but not this shard
		o.room = -1
	}
	if p.drawing == nil && p.cached && c.Cost > math.SmallestNonzeroFloat64 { // a peek must leave all that it reports
		o.extra, o.life = p.advanceSize(c.Cost, now)
	}
	if o.extra > 0 {
		p.drawing, p.pauseReserve = make(chan struct{}), c.Reserve
	}
	return o
}

// finish sees a request to its verdict, or reports that Redis cannot answer. It waits with no lock
// held, and takes the stripe's for each step that follows a wait.
func (p *part) finish(s *step, to *ledger.Account, c rate.Charge) (verdict.Verdict, bool) {
	store, mu := p.ledger.store, &p.stripe.mu
	if s.await != nil {
		<-s.await
		mu.Lock()
		now := store.now()
		s.verdict, s.decided = p.decide(c, now)
		if !s.decided {
			s.ask = p.question(to, c, now)
		}
		mu.Unlock()
	}
	if s.decided {
		return s.verdict, true
	}
	if s.ask == nil {
		return verdict.Verdict{}, false
	}
	answered := store.laneFor(s.ask.key).do(s.ask)
	mu.Lock()
	defer mu.Unlock()
	if answered {
		return p.verdict(s.ask, c), true
	}
	if s.ask.extra > 0 {
		p.endDrawing()
	}
	return verdict.Verdict{}, false
}

// verdict puts Redis's decision into words. Where rounding makes the two differ, Redis is right.
func (p *part) verdict(o *op, c rate.Charge) verdict.Verdict {
	v := p.rule.meter.Judge(o.usage, c, o.usage.At)
	switch {
	case o.granted > 0 && v.Refused():
		v.Reason, v.Wait = verdict.Admitted, 0
	case o.granted == 0:
		if !v.Refused() {
			v.Reason, v.Wait = verdict.OverRate, time.Microsecond
		}
		v.Wait = max(v.Wait, p.pauseEnds-o.sent)
	}
	return v
}

// decide answers without Redis, if it can: from the advance, or because Redis would refuse.
func (p *part) decide(c rate.Charge, now time.Duration) (v verdict.Verdict, ok bool) {
	if now >= p.trustedTo {
		return v, false
	}
	if p.held > 0 && now >= p.advanceEnds {
		p.giveBack()
	}
	v = p.predict(c, now)
	switch {
	case !v.Refused() && p.held >= c.Cost:
		p.held -= c.Cost
		return v, true
	case now < p.pauseEnds && c.Reserve >= p.pauseReserve && v.Reason != verdict.BadCost:
		if !v.Refused() {
			v.Reason, v.Remaining = verdict.OverRate, 0
		}
		v.Wait = max(v.Wait, p.pauseEnds-now)
	}
	return v, v.Refused()
}

// predict is the verdict if no other agent has used anything since Redis last answered.
func (p *part) predict(c rate.Charge, now time.Duration) verdict.Verdict {
	spent := p.usage
	spent.Used = max(0, spent.Used-p.held)
	return p.rule.meter.Judge(spent, c, spent.At+max(0, now-p.askedAt))
}

// advanceSize is the demand expected in the first half or so of an advance's life, or zero for a key
// that is too quiet to need one.
func (p *part) advanceSize(cost float64, now time.Duration) (size float64, life time.Duration) {
	// Exponential averages, with what is newly due spread evenly since they were last taken.
	weigh := func(demand *float64, span time.Duration) {
		spans := float64(max(1, now-p.weighed)) / float64(span)
		*demand += (p.newlyDue/spans - *demand) * -math.Expm1(-spans)
	}
	weigh(&p.demand, advanceSpan)
	weigh(&p.slowDemand, slowSpan)
	p.weighed, p.newlyDue = now, 0

	size, life = p.demand, advanceLife
	if slow := min(p.slowDemand, slowShare*p.rule.capacity); slow > size && p.usage.Used+p.usage.Before < p.rule.capacity/2 {
		size, life = slow, memory
	}
	size = math.Floor(min(size, p.rule.maxAdvance-p.held))
	if size < minAdvance*cost {
		return 0, 0
	}
	return size, life
}

func (p *part) newOp(code opcode, to *ledger.Account, amount float64) *op {
	return &op{
		code: code, key: keyName(p.ledger.prefix, p.key, p.index), rule: p.rule,
		age: to.Age, oneCount: to.OneCount, carried: to.Carried, keep: to.CarryFor, amount: amount, part: p,
	}
}

// hear takes in an answer that came in time.
func (p *part) hear(o *op) {
	p.stripe.mu.Lock()
	defer p.stripe.mu.Unlock()
	p.usage, p.askedAt, p.trustedTo = o.usage, o.sent, o.sent+memory
	p.usage.Used += o.granted
	if o.extra > 0 {
		p.endDrawing()
		p.advance(o)
	}
}

func (p *part) endDrawing() {
	close(p.drawing)
	p.drawing = nil
}

// advance keeps what Redis granted beyond the request's own cost.
func (p *part) advance(o *op) {
	now, drawn := p.ledger.store.now(), max(0, math.Round(o.granted-o.amount))
	if drawn < o.extra && p.rule.Algorithm != rate.FixedWindow {
		// Asking for each token as it is earned would cost a call for each. The pause loses none,
		// since no more than an advance can gather during it.
		longest := min(refillPause*time.Duration(len(p.parts)), advanceLife)
		if p.rule.Window > 0 {
			longest = min(longest, p.rule.Window/100) // what gathers as a window ends is lost
		}
		p.pauseEnds = o.sent + time.Duration(min(o.extra/p.rule.Rate, longest.Seconds())*float64(time.Second))
	}
	if drawn == 0 {
		return
	}
	if now >= p.advanceEnds {
		p.giveBack()
	}
	life := o.life
	if left, length := p.rule.meter.Window(o.usage.At); length > 0 {
		life = min(life, left)
	}
	p.held, p.drawnAt, p.advanceEnds = p.held+drawn, o.usage.At, o.sent+life
	if p.expiry == nil {
		p.expiry = time.AfterFunc(p.advanceEnds-now, p.expire)
	} else {
		p.expiry.Reset(p.advanceEnds - now)
	}
}

func (p *part) expire() {
	p.stripe.mu.Lock()
	defer p.stripe.mu.Unlock()
	if p.ledger.store.now() >= p.advanceEnds {
		p.giveBack()
	}
}

// giveBack ends the advance.
func (p *part) giveBack() {
	if p.held > 0 {
		o := p.newOp(opGiveBack, &ledger.Account{OneCount: p.oneCount}, p.held)
		o.usedAt, o.part = p.drawnAt, nil
		p.ledger.store.laneFor(o.key).post(o)
		p.usage.Used = max(0, p.usage.Used-p.held)
	}
	p.held, p.advanceEnds = 0, 0
}

// adjust settles against the advance where it can.
func (p *part) adjust(to *ledger.Account, delta float64, now time.Duration) bool {
	if held := p.held - delta; now < p.advanceEnds && held >= 0 && held <= p.rule.maxAdvance {
		p.held = held
		return true
	}
	if delta > 0 {
		p.giveBack() // a debt stops the advance being spent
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
