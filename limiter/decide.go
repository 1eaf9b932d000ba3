package limiter

import (
	"time"

	"github.com/flyball/flyball/internal/rate"
	"github.com/flyball/flyball/internal/verdict"
	"github.com/flyball/flyball/limiter/internal/places"
	"github.com/flyball/flyball/limiter/internal/queue"
	"github.com/flyball/flyball/limiter/internal/rank"
	"github.com/flyball/flyball/limiter/internal/shared"
)

// purpose is what a decision is for.
type purpose uint8

const (
	checking  purpose = iota // the rate alone
	allowing                 // as checking, and the next callers may be given a batch
	peeking                  // as checking, but not counted
	acquiring                // the rate and a slot, or else a place in the queue
	polling                  // as acquiring, for a request that is in the queue
)

// stage is how far a decision has come with the request's charge.
type stage uint8

const (
	uncharged stage = iota
	asking          // the decision has stopped, to put its question to the Ledger
	answered        // it is being made again, with the answer
	charged         // it has charged the rate, and must give that back unless the request goes ahead
	prepaid         // the rate was charged when the request joined the queue
)

// decision is what is known of a request on its way to a verdict.
type decision struct {
	purpose  purpose
	stage    stage
	barred   Reason // by an operator
	byKey    bool   // it holds only its key's lock
	fellBack bool
	cost     float64
	place    rank.Place
	question shared.Question
	keyPlace *places.Place // nil unless its key has a cap, and until the Ticket has it
}

func (d *decision) needsSlot() bool { return d.purpose >= acquiring }

// stopped reports whether the decision waits for the Ledger, about the rate or its key's place.
func (d *decision) stopped() bool { return d.stage == asking || d.keyPlace.Asking() }

func (d *decision) paid() bool { return d.stage >= charged }

func (d *decision) forQueue(req *Request) queue.Request {
	return queue.Request{Key: req.Key, Plan: req.Plan, Cost: d.cost, MaxWait: req.MaxWait, Place: d.place, Paid: d.paid()}
}

// decide is the one path to a verdict. t is nil unless the request needs a slot.
// It goes round again only after asking a Ledger.
func (l *Limiter) decide(p purpose, req *Request, t *Ticket, v *Verdict, now time.Duration) {
	var d decision
	d.purpose, d.cost = p, req.cost()
	for {
		c := l.config.Load()
		if (c.Overrides != nil || c.ShedBelow != nil) && d.stage != answered {
			d.barred = c.barred(p, req)
		}
		d.byKey = p == checking && d.barred == Admitted && c.inTable(req.Key) && ValidAmount(d.cost)
		if d.byKey {
			l.charge(c, &d, req, v, now)
		} else {
			l.judgeLocked(l.lock(now), &d, req, t, v)
			l.mu.Unlock()
		}
		if !d.stopped() {
			d.keyPlace.Abandon()
			if v.Shadowed != Admitted && p != peeking && d.stage != prepaid {
				l.recordShadowed(req, v, now)
			}
			return
		}
		// Meanwhile the request holds no slot: round trips would crowd out requests that are at work.
		l.ask(&d)
	}
}

// ask puts a stopped decision's question to the Ledger. It needs no lock.
func (l *Limiter) ask(d *decision) {
	var ok bool
	if d.keyPlace.Asking() {
		ok = d.keyPlace.Ask()
	} else {
		ok, d.stage = d.question.Ask(), answered
	}
	if !ok && !d.fellBack {
		d.fellBack = true
		l.fallbacks.Add(1)
	}
}

// judgeLocked takes a request as far as it can go: to a verdict, into the queue, or to a question for the Ledger.
func (l *Limiter) judgeLocked(c *config, d *decision, req *Request, t *Ticket, v *Verdict) {
	switch {
	case d.stage == answered:
		l.charge(c, d, req, v, l.now)
	case d.keyPlace != nil: // it is being made again, with the answer about its place
	case d.purpose == polling:
		r := t.waiter.Request(l.now)
		d.place = r.Place.Recorded()
		if r.Paid {
			d.stage = prepaid
		}
		l.queue.Turn(t.waiter, c.Shadow, v, l.now)
	case !ValidAmount(d.cost):
		v.Reason, v.Wait = BadCost, Forever
	case d.barred != Admitted:
		v.Reason, v.Wait = d.barred, Forever
	case !l.ranking.Plain(&d.place, req.Priority, req.Tenant, l.now):
		l.ranking.Place(&d.place, req.Priority, req.Tenant, l.now)
	}

	switch {
	case v.Reason != Admitted:
	case l.queue.Len() > 0 && d.purpose != polling && l.givesWayLocked(c, d, req, v):
	case d.needsSlot() && c.Concurrency > 0 && l.inFlight-l.shadowed >= c.slotsAt(d.place.Depth):
		l.refuseSlotLocked(OverConcurrency, v)
	case d.needsSlot() && c.Target > 0 && !l.guard.Admits(l.ranking.Headroom(d.place.Depth, &l.guard, l.now), l.now):
		l.refuseSlotLocked(Overloaded, v)
	case d.needsSlot() && c.keysCapped && l.lacksPlaceLocked(c, d, req, v):
	case !d.paid():
		l.charge(c, d, req, v, l.now)
	}
	if v.Reason == Admitted && !d.stopped() {
		l.ranking.Record(&d.place, d.cost, false)
	} else if l.postponesLocked(c, d, req, t, v) {
		return
	}

	if c.Shadow {
		verdict.Shadow(v)
	}
	switch d.purpose {
	case peeking:
		return
	case allowing:
		l.offerBatchLocked(c, v)
	case polling:
		l.leaveQueueLocked(t, v)
	}
	if d.needsSlot() && v.Reason == Admitted {
		l.enterLocked(t, v)
		if d.keyPlace != nil {
			l.takePlaceLocked(d, t)
		}
	}
	l.counts.Count(v, d.cost)
}

// givesWayLocked refuses a newcomer that would overtake a waiting request, and reports whether it did.
func (l *Limiter) givesWayLocked(c *config, d *decision, req *Request, v *Verdict) bool {
	r := d.forQueue(req)
	switch reason, wait := l.queue.Blocks(&r, d.needsSlot(), c.limitOf(req).meter, l.now); reason {
	case Admitted:
		return false
	case OverRate:
		v.Reason, v.Wait = reason, wait
	default:
		l.refuseSlotLocked(reason, v)
	}
	return true
}

// refuseSlotLocked says to come back about when the requests now in flight will have finished.
func (l *Limiter) refuseSlotLocked(reason Reason, v *Verdict) {
	v.Reason, v.Wait = reason, l.latency.recent
}

// charge sets v to the rate's verdict, or stops the decision if that is for the Ledger to give.
// It needs mu unless d.byKey, and then it ends the decision too, while it has the key's lock.
func (l *Limiter) charge(c *config, d *decision, req *Request, v *Verdict, now time.Duration) {
	charge := rate.Charge{Cost: d.cost, MaxWait: req.MaxWait}
	if d.place.Depth > 0 && c.table == nil {
		charge.Reserve = l.reserveLocked(c, d.place.Depth)
	}
	lim := c.limitOf(req)
	if c.scope != nil && d.stage != answered && lim.meter.Weighs(d.cost) {
		c.scope.Pose(&d.question, l.account(c, req.Key, lim, now), charge)
		d.stage = asking
		return
	}

	if req.Plan != "" && lim.rule == 0 && c.Plans != nil && d.purpose != peeking && d.purpose != polling {
		l.unknown.count(req.Plan)
	}
	h := l.hold(c, req.Key, lim, now)
	if d.stage == answered {
		*v = d.question.Conclude(req.Key, h)
	} else {
		h.Meter.Take(h.Allowance, charge, h.Now, v)
	}
	d.stage = charged
	if v.Reason != Admitted {
		d.stage = uncharged
		h.NoteRefusal()
		if !h.Meter.Metered() && lim.exception != nil {
			v.Reason = Blocked
		}
	}
	if d.byKey {
		if c.Shadow {
			verdict.Shadow(v)
		}
		h.Counts().Count(v, d.cost)
	}
	h.Release()
}

// reserveLocked is the part of the single allowance that a request at this depth must leave for others.
func (l *Limiter) reserveLocked(c *config, depth float64) float64 {
	var before float64
	switch {
	case !c.meter.Sliding():
	case c.scope != nil:
		before = c.meter.Capacity() // only the Ledger knows, and a lower guess would waste the allowance
	default:
		before = c.meter.Before(&l.single, l.now)
	}
	return rank.Reserve(&c.meter, depth, before, l.now)
}

// postponesLocked deals with a request that cannot go ahead now. It reports whether the verdict is still
// to come, from the Ledger or the queue; otherwise the refusal in v stands.
func (l *Limiter) postponesLocked(c *config, d *decision, req *Request, t *Ticket, v *Verdict) bool {
	queued := !d.stopped() && d.needsSlot() && !c.Shadow && l.waitsLocked(c, d, req, t, v)
	if d.stopped() {
		return true
	}
	l.ranking.Record(&d.place, d.cost, true)
	if d.stage == charged {
		v.Remaining, v.Reset = 0, 0
		l.adjustLocked(c, req, -d.cost)
	}
	return queued
}

// waitsLocked reports whether a refused request is to wait in the queue, and if so turns v into the time to sleep.
func (l *Limiter) waitsLocked(c *config, d *decision, req *Request, t *Ticket, v *Verdict) bool {
	if d.purpose == polling {
		return l.queue.Keeps(t.waiter, v, l.now)
	}
	r := d.forQueue(req)
	if !l.queue.Accepts(&r, v) {
		return false
	}
	if c.RateGatesQueue {
		var entry Verdict
		if !d.paid() {
			l.charge(c, d, req, &entry, l.now)
		}
		if !d.paid() { // the rate refused it, or the Ledger is yet to say
			*v = entry
			return false
		}
		d.stage = prepaid
	}
	r.Paid = d.stage == prepaid
	t.waiter = l.queue.Join(&r, v, l.now)
	return true
}

// offerBatchLocked lets the next calls of Allow repeat this verdict, if nothing but the rate could change it.
func (l *Limiter) offerBatchLocked(c *config, v *Verdict) {
	switch {
	case c.table != nil || c.scope != nil || l.ranking.On() || l.queue.Len() > 0 || v.Shadowed != Admitted || v.Reason == Shed:
	case v.Reason != Admitted:
		l.batch.RefuseLocked(v.Wait, l.now)
	case c.meter.TokenBucket() || c.meter.Unlimited():
		l.batch.OfferLocked(&c.meter, v.Remaining, l.now)
	}
}
