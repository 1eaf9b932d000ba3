package limiter_test

import (
	"slices"
	"testing"
	"time"

	"github.com/flyball/flyball/limiter"
)

func streamParams() limiter.Params {
	return limiter.Params{Rule: limiter.Rule{Unlimited: true}, Target: time.Second, FirstToken: true}
}

func TestAStreamIsTimedOnceAndHoldsItsPlace(t *testing.T) {
	l := mustNew(t, streamParams())
	stream, _ := l.Acquire(limiter.Request{}, 0)
	silent, _ := l.Acquire(limiter.Request{}, 0)
	l.Pause(&stream, time.Second)
	l.Resume(&stream, 3*time.Second)
	l.FirstToken(&stream, 4*time.Second)
	l.FirstToken(&stream, 5*time.Second)
	l.Pause(&stream, 5*time.Second)
	l.Done(&silent, time.Minute)
	want(t, "in flight", l.Stats(time.Minute).InFlight, 1)
	l.Done(&stream, time.Hour)
	want(t, "in flight at the end", l.Stats(time.Hour).InFlight, 0)
	want(t, "seconds timed", l.Stats(time.Hour).Latency.Sum, 2)

	whole := streamParams()
	whole.FirstToken = false
	mustSwap(t, l, whole, time.Hour)
	plain, _ := l.Acquire(limiter.Request{}, time.Hour)
	l.FirstToken(&plain, time.Hour+time.Second)
	l.Done(&plain, time.Hour+8*time.Second)
	want(t, "seconds timed under p99", l.Stats(2*time.Hour).Latency.Sum, 10)
}

func TestALongPromptKeepsOthersOutUntilItIsRead(t *testing.T) {
	l, now := mustNew(t, streamParams()), time.Duration(0)
	start := func(size float64) (limiter.Ticket, bool) {
		ticket, v := l.Acquire(limiter.Request{}, now)
		l.Weigh(&ticket, size)
		return ticket, !v.Refused()
	}
	for range 200 {
		ticket, _ := start(1000)
		now += 200 * time.Millisecond
		l.FirstToken(&ticket, now)
		l.Done(&ticket, now)
	}
	long, _ := start(15_000)
	now += 500 * time.Millisecond
	_, ok := start(1000)
	want(t, "admitted behind a long prompt", ok, false)
	l.Pause(&long, now)
	_, ok = start(1000)
	want(t, "admitted while that waits for its client", ok, true)
	l.Resume(&long, now)
	l.FirstToken(&long, now)
	now += 500 * time.Millisecond
	_, ok = start(1000)
	want(t, "admitted once it streams", ok, true)
}

// slotted is a server with a fixed batch, whose streams last 20 s. It is offered a request every 100 ms.
type slotted struct {
	limiter *limiter.Limiter
	slots   int
	now     time.Duration
	waiting []limiter.Ticket
	running []slottedStream
}

type slottedStream struct {
	ticket limiter.Ticket
	ends   time.Duration
}

// run gives how many first tokens there were, and how many of them were late.
func (s *slotted) run(length time.Duration) (first, late int) {
	for end := s.now + length; s.now < end; s.now += 100 * time.Millisecond {
		if len(s.running) > 0 && s.running[0].ends <= s.now {
			s.limiter.Done(&s.running[0].ticket, s.now)
			s.running = s.running[1:]
		}
		if len(s.waiting) > 0 && len(s.running) < s.slots {
			first++
			if s.now-s.waiting[0].Start > time.Second {
				late++
			}
			s.limiter.FirstToken(&s.waiting[0], s.now)
			s.running, s.waiting = append(s.running, slottedStream{s.waiting[0], s.now + 20*time.Second}), slices.Delete(s.waiting, 0, 1)
		}
		if ticket, v := s.limiter.Acquire(limiter.Request{}, s.now); !v.Refused() {
			s.waiting = append(s.waiting, ticket)
		}
	}
	return first, late
}

func TestTheCeilingFollowsTheServersBatch(t *testing.T) {
	s := &slotted{limiter: mustNew(t, streamParams())}
	for _, s.slots = range []int{16, 40, 10} {
		s.run(30 * time.Minute)
		first, late := s.run(2 * time.Hour)
		if most := s.slots * 360; first < most*95/100 || late*100 > first {
			t.Errorf("%d slots: %d first tokens of a possible %d, and %d late", s.slots, first, most, late)
		}
		want(t, "the reason", s.limiter.Stats(s.now).Guard.Reason.String(), "full")
	}
}

func TestStreamsThatHangDoNotShutOutTheRest(t *testing.T) {
	s := &slotted{limiter: mustNew(t, streamParams()), slots: 16}
	s.run(10 * time.Minute)
	s.running = nil // their tickets are never ended
	s.run(20 * time.Minute)
	if first, _ := s.run(10 * time.Minute); first < 16*30*9/10 {
		t.Errorf("%d first tokens in ten minutes", first)
	}
}
