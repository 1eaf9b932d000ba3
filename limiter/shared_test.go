package limiter_test

import (
	"testing"

	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/internal/rate"
	"github.com/flyball/flyball/limiter"
)

// slowLedger admits everything, and lets a test act while it is being asked.
type slowLedger struct {
	meanwhile func()
	used      float64
}

func (s *slowLedger) Take(_ ledger.Account, c rate.Charge) (limiter.Verdict, bool) {
	if act := s.meanwhile; act != nil {
		s.meanwhile = nil
		act()
	}
	s.used += c.Cost
	return limiter.Verdict{Remaining: 100 - s.used}, true
}

func (s *slowLedger) Adjust(_ ledger.Account, delta float64) bool { s.used += delta; return true }
func (s *slowLedger) Read(ledger.Account) (rate.Reading, bool) {
	return rate.Reading{Used: s.used}, true
}
func (*slowLedger) Owe(ledger.Account, ledger.Debt) bool { return true }
func (*slowLedger) Standing() ledger.Standing            { return ledger.Standing{} }

func sharedSlot(s *slowLedger) limiter.Params {
	p := bucket(1, 100)
	p.Concurrency, p.Shared = 1, &ledger.Sharing{Ledger: s}
	return p
}

func TestASlotThatGoesWhileTheLedgerIsAsked(t *testing.T) {
	for name, c := range map[string]struct {
		queue         int
		gate          bool
		usedMeanwhile float64
	}{"no queue": {0, false, 1}, "a queue": {1, false, 1}, "a queue behind the rate": {1, true, 2}} {
		t.Run(name, func(t *testing.T) {
			s := &slowLedger{}
			p := queued(sharedSlot(s), c.queue)
			p.RateGatesQueue = c.gate
			l := mustNew(t, p)
			var rival limiter.Ticket
			s.meanwhile = func() { rival, _ = l.Acquire(limiter.Request{}, 0) }
			ticket, v := l.Acquire(limiter.Request{MaxWait: sec}, 0)
			want(t, "used", s.used, c.usedMeanwhile)
			want(t, "in flight", l.Stats(0).InFlight, 1)
			if c.queue == 0 {
				want(t, "the verdict", v.Reason, limiter.OverConcurrency)
				return
			}
			l.Done(&rival, ms)
			want(t, "outcome", outcome(l, &ticket, ms), "admitted")
			want(t, "used by both", s.used, 2)
		})
	}
}

func TestASlotThatComesFreeWhileTheLedgerIsAskedIsTaken(t *testing.T) {
	s := &slowLedger{}
	p := queued(sharedSlot(s), 1)
	p.RateGatesQueue = true
	l := mustNew(t, p)
	running, _ := l.Acquire(limiter.Request{}, 0)
	s.meanwhile = func() { l.Done(&running, ms) }
	ticket, v := l.Acquire(limiter.Request{MaxWait: sec}, 0)
	want(t, "admitted at once", !v.Refused() && !ticket.Queued(), true)
	want(t, "used", s.used, 2)
}

func TestAQueueThatFillsWhileTheLedgerIsAskedRefundsTheCharge(t *testing.T) {
	s := &slowLedger{}
	p := queued(sharedSlot(s), 1)
	p.RateGatesQueue = true
	l := mustNew(t, p)
	l.Acquire(limiter.Request{}, 0)
	s.meanwhile = func() { join(t, l, limiter.Request{}, 0) }
	_, v := l.Acquire(limiter.Request{MaxWait: sec}, 0)
	want(t, "the verdict", v.Reason, limiter.QueueFull)
	want(t, "used", s.used, 2)
}

func TestAPolicyMayChangeWhileTheLedgerIsAsked(t *testing.T) {
	for _, keys := range [][2]int{{0, 10}, {10, 0}, {10, 10}} {
		s := &slowLedger{}
		before, after := sharedSlot(s), bucket(1, 100)
		before.MaxKeys, after.MaxKeys = keys[0], keys[1]
		l := mustNew(t, before)
		s.meanwhile = func() { mustSwap(t, l, after, 0) }
		want(t, "the verdict", l.Check(limiter.Request{Key: "k"}, 0), limiter.Verdict{Remaining: 99})
		want(t, "counted", l.Stats(0).Requests[limiter.Admitted], 1)
	}
}
