package limiter_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/flyball/flyball/limiter"
)

// readers is a pool of model servers. Each reads five prompts a second, in turn, and then answers each for 20 s.
type readers struct {
	limiter *limiter.Limiter
	random  *rand.Rand
	now     time.Duration
	servers []reader
	running []*chat
}

type reader struct {
	readAt  time.Duration
	waiting []*chat
}

type chat struct {
	ticket   limiter.Ticket
	streamed bool
	ends     time.Duration
}

type chats struct{ offered, admitted, streamed, late float64 }

// newReaders has been sent only streams, at 40% of its capacity.
func newReaders(t *testing.T, servers int) *readers {
	r := &readers{limiter: mustNew(t, streamParams()), random: rand.New(rand.NewPCG(1, 2)), servers: make([]reader, servers)}
	r.run(10*time.Minute, 0.4, 1)
	return r
}

// run offers a multiple of the capacity. A share of the requests ask for a stream.
func (r *readers) run(length time.Duration, load, share float64) (c chats) {
	const step, reading = 10 * time.Millisecond, 200 * time.Millisecond
	for end := r.now + length; r.now < end; r.now += step {
		for len(r.running) > 0 && r.running[0].ends <= r.now {
			r.limiter.Done(&r.running[0].ticket, r.now)
			r.running = r.running[1:]
		}
		for i := range r.servers {
			s := &r.servers[i]
			if len(s.waiting) > 0 && r.now >= max(s.readAt, s.waiting[0].ticket.Start)+reading {
				r.answer(s.waiting[0], &c)
				s.readAt, s.waiting = r.now, s.waiting[1:]
			}
			if r.random.Float64() >= load*float64(step)/float64(reading) {
				continue
			}
			c.offered++
			if ticket, v := r.limiter.Acquire(limiter.Request{}, r.now); !v.Refused() {
				c.admitted++
				s.waiting = append(s.waiting, &chat{ticket: ticket, streamed: r.random.Float64() < share})
			}
		}
	}
	return c
}

func (r *readers) answer(next *chat, c *chats) {
	if next.streamed {
		c.streamed++
		if r.now-next.ticket.Start > time.Second {
			c.late++
		}
		r.limiter.FirstToken(&next.ticket, r.now)
	}
	next.ends = r.now + 20*time.Second
	r.running = append(r.running, next)
}

func TestAnswersThatAreNotStreamedGetNoHealthyServerRefused(t *testing.T) {
	for _, servers := range []int{1, 4} {
		for _, share := range []float64{0, 0.01, 0.1, 0.5, 0.9} {
			r := newReaders(t, servers)
			r.run(time.Minute, 0.4, share) // until one has ended, they look like a stall
			if c := r.run(20*time.Minute, 0.4, share); c.admitted < 0.99*c.offered {
				t.Errorf("%d servers, with a share of %v streamed: %+v", servers, share, c)
			}
		}
	}
}

func TestStreamsAmongOtherAnswersAreGuarded(t *testing.T) {
	for _, share := range []float64{0.5, 0.9} {
		r := newReaders(t, 1)
		r.run(10*time.Minute, 0.4, share)
		if c := r.run(10*time.Minute, 3, share); c.admitted < 0.95*c.offered/3 || c.late > 0.01*c.streamed {
			t.Errorf("with a share of %v streamed: %+v", share, c)
		}
	}
}

func TestAServerThatOnlyReadsSlowlyIsNotTakenToBeFull(t *testing.T) {
	for _, load := range []float64{1.5, 3} {
		c := newReaders(t, 1).run(10*time.Minute, load, 1)
		if c.admitted < 0.9*c.offered/load || c.late > 0.01*c.streamed {
			t.Errorf("at %v times its capacity: %+v", load, c)
		}
	}
}
