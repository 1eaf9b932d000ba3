package limiter_test

import (
	"testing"
	"time"

	"github.com/flyball/flyball/limiter"
)

// calm is a service with room to spare: a request comes every 10ms, and each takes 50ms.
type calm struct {
	*limiter.Limiter
	now     time.Duration
	running [5]limiter.Ticket
}

func (c *calm) run(req limiter.Request, span time.Duration) (refused int) {
	for end := c.now + span; c.now < end; c.now += 10 * ms {
		ticket := &c.running[c.now/(10*ms)%5]
		c.Done(ticket, c.now)
		var v limiter.Verdict
		*ticket, v = c.Acquire(req, c.now)
		if v.Refused() {
			refused++
		}
	}
	return refused
}

func TestARareRankRefusesNobodyInCalm(t *testing.T) {
	for _, tenant := range []string{"", "a"} {
		for _, rare := range []limiter.Priority{limiter.Critical, limiter.Low} {
			c, refused := calm{Limiter: guarded(t, 200*ms)}, 0
			for range 3 {
				refused += c.run(limiter.Request{Tenant: tenant}, time.Minute)
				refused += c.run(limiter.Request{Tenant: tenant, Priority: rare}, 10*ms)
			}
			want(t, "refusals beside a rare "+rare.String()+" request", refused, 0)
		}
	}
}

func TestRequestsThatHangDoNotShutTheRestOut(t *testing.T) {
	c := calm{Limiter: guarded(t, 200*ms)}
	c.run(limiter.Request{}, time.Minute)
	for range 1000 {
		c.Acquire(limiter.Request{}, c.now)
	}
	for i := range c.running { // these slots go to requests that hang too
		c.Done(&c.running[i], c.now)
		c.Acquire(limiter.Request{}, c.now)
	}
	c.run(limiter.Request{}, 20*sec)
	if refused := c.run(limiter.Request{}, time.Minute); refused > 60 {
		t.Errorf("%d of 6000 requests were refused by a service with room for them", refused)
	}
}

func TestAServiceThatHangsIsSentOnlyAFewMore(t *testing.T) {
	c := calm{Limiter: guarded(t, 200*ms)}
	c.run(limiter.Request{}, time.Minute)
	before := c.Stats(c.now).Guard.Cap
	for end := c.now + time.Minute; c.now < end; c.now += ms {
		c.Acquire(limiter.Request{}, c.now)
	}
	// A hang looks like a jump in load for about one latency, in which 60 arrive. Then one is let in every 2s.
	if inFlight := c.Stats(c.now).InFlight; float64(inFlight) > max(before, 60)+31 {
		t.Errorf("%d in flight, from a cap of %v", inFlight, before)
	}
}
