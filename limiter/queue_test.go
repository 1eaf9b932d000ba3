package limiter_test

import (
	"testing"
	"time"

	"github.com/flyball/flyball/limiter"
)

func queued(p limiter.Params, size int) limiter.Params {
	p.QueueSize, p.QueueTimeout = size, sec
	return p
}

func oneSlot() limiter.Params {
	return limiter.Params{Rule: limiter.Rule{Unlimited: true}, Concurrency: 1}
}

func join(t *testing.T, l *limiter.Limiter, req limiter.Request, now time.Duration) (*limiter.Ticket, time.Duration) {
	t.Helper()
	req.MaxWait = limiter.Forever
	ticket, v := l.Acquire(req, now)
	if !ticket.Queued() {
		t.Fatalf("not queued: %+v", v)
	}
	return &ticket, v.Wait
}

func woken(t *limiter.Ticket) bool {
	select {
	case <-t.Wake():
		return true
	default:
		return false
	}
}

// outcome polls once, and gives "queued" or the reason.
func outcome(l *limiter.Limiter, t *limiter.Ticket, now time.Duration) string {
	v := l.Poll(t, now)
	if t.Queued() {
		return "queued"
	}
	return v.Reason.String()
}

func TestAWaiterIsWokenOnlyForAFreeSlot(t *testing.T) {
	l := mustNew(t, queued(limiter.Params{Rule: limiter.Rule{Unlimited: true}, Concurrency: 2}, 10))
	a, _ := l.Acquire(limiter.Request{}, 0)
	b, _ := l.Acquire(limiter.Request{}, 0)
	first, _ := join(t, l, limiter.Request{}, 0)
	second, _ := join(t, l, limiter.Request{}, 0)
	third, _ := join(t, l, limiter.Request{}, 0)
	l.Done(&a, 0)
	l.Done(&b, 0)
	want(t, "the first", outcome(l, first, 0), "admitted") // it leaves with its signal unread
	newcomer, _ := join(t, l, limiter.Request{}, 0)
	want(t, "a newcomer woken", woken(newcomer), false)
	want(t, "the second woken", woken(second), true)
	want(t, "the second", outcome(l, second, 0), "admitted")
	want(t, "the third woken with no slot free", woken(third), false)
	l.Done(first, 0)
	want(t, "the third woken", woken(third), true)
}

func TestQueueServesByPriorityThenAge(t *testing.T) {
	l := mustNew(t, queued(oneSlot(), 10))
	running, _ := l.Acquire(limiter.Request{}, 0)
	first, _ := join(t, l, limiter.Request{}, 0)
	second, _ := join(t, l, limiter.Request{}, 0)
	critical, _ := join(t, l, limiter.Request{Priority: limiter.Critical}, 0)
	want(t, "queued", l.Stats(0).Queued, 3)

	previous := &running
	for _, next := range []*limiter.Ticket{critical, first, second} {
		l.Done(previous, 10*ms)
		_, newcomer := l.Acquire(limiter.Request{}, 10*ms)
		want(t, "a newcomer", newcomer.Reason, limiter.OverConcurrency)
		want(t, "woken", woken(next), true)
		want(t, "outcome", outcome(l, next, 10*ms), "admitted")
		previous = next
	}
}

func TestAFullQueueDismissesTheLowestPriority(t *testing.T) {
	l := mustNew(t, queued(oneSlot(), 1))
	l.Acquire(limiter.Request{}, 0)
	low, _ := join(t, l, limiter.Request{Priority: limiter.Low}, 0)
	join(t, l, limiter.Request{}, 0)
	want(t, "woken", woken(low), true)
	want(t, "outcome", outcome(l, low, 0), "queue_full")
	_, v := l.Acquire(limiter.Request{MaxWait: sec}, 0)
	want(t, "an equal", v.Reason, limiter.QueueFull)
	want(t, "queued", l.Stats(0).Queued, 1)
}

func TestWaitersLeaveAtTheirDeadlineOrWhenDropped(t *testing.T) {
	l := mustNew(t, queued(oneSlot(), 10))
	running, _ := l.Acquire(limiter.Request{}, 0)
	abandoned, _ := join(t, l, limiter.Request{}, 0)
	hurried, v := l.Acquire(limiter.Request{MaxWait: 100 * ms}, 0)
	patient, _ := join(t, l, limiter.Request{}, 0)
	want(t, "sleep", v.Wait, 100*ms)
	want(t, "before its deadline", outcome(l, &hurried, 99*ms), "queued")
	want(t, "at its deadline", outcome(l, &hurried, 100*ms), "queue_timeout")

	l.Done(&running, 200*ms)
	l.Drop(abandoned, 200*ms)
	want(t, "the wake is passed on", woken(patient), true)
	want(t, "outcome", outcome(l, patient, 200*ms), "admitted")
	want(t, "expired", l.Stats(sec).Requests[limiter.Expired], 2)
}

func TestWaitingForTheRate(t *testing.T) {
	l := mustNew(t, queued(bucket(4, 1), 100))
	l.Acquire(limiter.Request{}, 0)
	_, v := l.Acquire(limiter.Request{MaxWait: 100 * ms}, 0)
	want(t, "a deadline that cannot be met", v.Reason, limiter.OverRate)

	var waiters []*limiter.Ticket
	for range 4 {
		ticket, _ := join(t, l, limiter.Request{}, 0)
		waiters = append(waiters, ticket)
	}
	_, v = l.Acquire(limiter.Request{MaxWait: limiter.Forever}, 0)
	want(t, "behind a whole timeout of others", v.Reason, limiter.OverRate)
	for i, ticket := range waiters {
		now := time.Duration(i) * 250 * ms
		want(t, "sleep", l.Poll(ticket, now).Wait, 250*ms)
		want(t, "outcome", outcome(l, ticket, now+250*ms), "admitted")
	}
}

func TestAThrottledKeyHoldsUpNoOther(t *testing.T) {
	p := queued(bucket(2, 1), 10)
	p.MaxKeys = 10
	l := mustNew(t, p)
	l.Acquire(limiter.Request{Key: "a"}, 0)
	join(t, l, limiter.Request{Key: "a"}, 0)
	ticket, v := l.Acquire(limiter.Request{Key: "b", MaxWait: sec}, 0)
	want(t, "the other key goes ahead", !v.Refused() && !ticket.Queued(), true)
}

func TestOneKeyCannotFillTheQueue(t *testing.T) {
	p := queued(bucket(1000, 1), 10)
	p.MaxKeys = 10
	l := mustNew(t, p)
	for range 100 {
		l.Acquire(limiter.Request{Key: "a", MaxWait: sec}, 0)
	}
	want(t, "queued", l.Stats(0).Queued, 5)
	l.Acquire(limiter.Request{Key: "b"}, 0)
	join(t, l, limiter.Request{Key: "b"}, 0)
}

func TestASwapReachesWaiters(t *testing.T) {
	l := mustNew(t, queued(oneSlot(), 10))
	l.Acquire(limiter.Request{}, 0)
	first, _ := join(t, l, limiter.Request{}, 0)
	second, _ := join(t, l, limiter.Request{}, 0)
	p := oneSlot()
	p.Shadow = true
	mustSwap(t, l, p, 0)
	for _, ticket := range []*limiter.Ticket{first, second} {
		want(t, "woken", woken(ticket), true)
		want(t, "outcome", outcome(l, ticket, 0), "admitted")
	}
}

func TestARateThatGatesTheQueueIsChargedOnce(t *testing.T) {
	p := queued(bucket(1, 2), 10)
	p.Concurrency, p.RateGatesQueue = 1, true
	l := mustNew(t, p)
	running, _ := l.Acquire(limiter.Request{}, 0)
	waiting, _ := join(t, l, limiter.Request{}, 0)
	_, v := l.Acquire(limiter.Request{MaxWait: limiter.Forever}, 0)
	want(t, "over the rate", v.Reason, limiter.OverRate)
	l.Done(&running, ms)
	want(t, "outcome", outcome(l, waiting, ms), "admitted")
}
