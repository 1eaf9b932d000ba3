package redisstore

import (
	"time"

	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/internal/rate"
)

const (
	// maxDebts caps the keys that are owed for at one node. What further keys use is not charged.
	maxDebts = 100_000
	// maxPayments debts go in one round trip, which Redis then answers in a few milliseconds.
	maxPayments = 512
	// slowCredit is the part of its share of a capacity that an agent may owe while Redis is only
	// slow. It may run that up twice before it hears that nothing is left, and twice this is
	// within the tenth that docs/quotas.md promises.
	slowCredit = 0.04
)

// debt is what the fallback has admitted for one Redis key, and Redis has yet to confirm.
// Its lane's mu guards it. Times are by Redis's clock, as far as the Store knows it.
type debt struct {
	// payment is the next op to send. Its amount was used by usedAt, and its extra in the window before that.
	payment op
	paying  float64       // is on its way
	since   time.Duration // when the oldest of all that was admitted
}

// Owe notes what the fallback used, to be charged once when Redis answers.
func (l *policyLedger) Owe(to ledger.Account, d ledger.Debt) bool {
	a := l.lock(&to)
	defer a.stripe.mu.Unlock()
	if standing := l.Standing(); standing.Members == 1 && standing.NewFor == 0 {
		d.Refusable = false // nobody else can have used what this agent last heard was left
	}
	var left []float64 // in each shard; the stripe's mu guards it
	for i := range a.parts {
		p, part := &a.parts[i], d
		part.Amount *= p.rule.capacity / a.layout.capacity
		part.Refusable = d.Refusable && i == 0 // the shards owe in step, so the first speaks for all
		if len(a.parts) > 1 {
			left = append(left, p.rule.capacity)
			part.Paid = func(remaining float64, _ func() float64) {
				a.stripe.mu.Lock()
				left[i] = remaining
				var total float64
				for _, r := range left {
					total += r
				}
				a.stripe.mu.Unlock()
				d.Paid(total, nil)
			}
		}
		p.giveBack()
		p.trustedTo = 0 // Redis's last answer knows nothing of the debt
		payment := p.newOp(opPay, &to, 0)
		payment.part = nil
		if !l.store.laneFor(payment.key).owe(payment, part) {
			return false
		}
	}
	return true
}

// owe adds to the debt that the payment is for.
func (l *lane) owe(payment *op, more ledger.Debt) bool {
	now, r := l.store.redisNow(), payment.rule
	l.mu.Lock()
	defer l.mu.Unlock()
	d := l.debts[payment.key]
	if d == nil {
		if more.Amount <= 0 || len(l.debts) >= maxDebts {
			return true
		}
		if l.debts == nil {
			l.debts = map[string]*debt{}
		}
		d = &debt{payment: *payment, since: now}
		l.debts[payment.key] = d
	}
	d.age(r, now)
	d.payment.oneCount, d.payment.paid = payment.oneCount, more.Paid // the latest plan's, as the rule is
	owed := d.payment.amount
	credit := more.Share * (slowCredit*r.capacity + r.Rate*(now-d.since).Seconds())
	if more.Refusable && l.health != down && owed+d.paying > 0 && owed+d.paying+more.Amount > credit {
		return false
	}
	// In a long outage the fallback also spends what is earned meanwhile, which Redis, with the
	// allowance whole, lets go to waste. Charging for that too would refuse everyone afterwards.
	room := max(0, more.Share*r.capacity+more.Amount-owed)
	d.payment.amount, d.payment.usedAt = max(0, owed+min(more.Amount, room)), now
	l.startLocked()
	return true
}

// age drops what the rule has forgotten by now.
func (d *debt) age(r *rule, now time.Duration) {
	p := &d.payment
	p.rule = r
	if r.Window == 0 {
		if (now-p.usedAt).Seconds()*r.Rate > max(r.capacity, p.amount) {
			p.amount = 0
		}
		return
	}
	switch passed := r.meter.WindowsBetween(p.usedAt, now); {
	case passed == 1:
		p.amount, p.extra = 0, p.amount
	case passed > 1:
		p.amount, p.extra = 0, 0
	}
	p.usedAt = now
}

// paymentsLocked are the ops for the next round trip.
func (l *lane) paymentsLocked() (ops []*op) {
	for _, d := range l.debts {
		if len(ops) == maxPayments {
			break
		}
		o := d.payment
		o.debt = d
		d.paying, d.payment.amount, d.payment.extra = o.amount, 0, 0
		ops = append(ops, &o)
	}
	return ops
}

// paid ends a payment, and tells the limiter what Redis said was left.
func (l *lane) paid(o *op) {
	d, after := o.debt, o.usage
	after.Used += o.granted
	o.paid(o.rule.meter.Judge(after, rate.Charge{}, after.At).Remaining, func() float64 {
		l.mu.Lock()
		defer l.mu.Unlock()
		return d.payment.amount
	})
	l.mu.Lock()
	defer l.mu.Unlock()
	d.paying, d.since = 0, o.usedAt
	if d.payment.amount == 0 && d.payment.extra == 0 {
		delete(l.debts, o.key)
	}
	if len(l.debts) == 0 {
		l.debts = nil // a map never gives its memory back
	}
}
