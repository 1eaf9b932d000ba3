package adaptive_test

import (
	"slices"
	"testing"
	"time"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/reason"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

// healthyLoop runs a real limiter, a Member and a Law for a minute in front of a service that answers
// at once, and returns the last decision. Each millisecond a request arrives, unless as many as
// there are callers are already waiting.
func healthyLoop(t *testing.T, p policy.Policy, callers int) (d adaptive.Decision) {
	t.Helper()
	p.Scope = policy.Instance
	law, member := adaptive.New(p, nil), adaptive.Member{}
	l, err := limiter.New(member.Params(wire.Start(p), wire.Override{}, 0), 0)
	if err != nil {
		t.Fatal(err)
	}
	var waiting []*limiter.Ticket
	for now := time.Duration(0); now < time.Minute; now += time.Millisecond {
		if len(waiting) < callers {
			ticket, _ := l.Acquire(limiter.Request{MaxWait: limiter.Forever}, now)
			waiting = append(waiting, &ticket)
		}
		waiting = slices.DeleteFunc(waiting, func(ticket *limiter.Ticket) bool {
			if ticket.Queued() {
				l.Poll(ticket, now)
			}
			if ticket.Queued() || ticket.Start > now {
				return false
			}
			l.Done(ticket, now)
			return true
		})
		if now%adaptive.MeasureEvery != 0 {
			continue
		}
		in := adaptive.Input{Readings: map[string]adaptive.Reading{"p99": {Value: 0.001, Interval: sec}, "cpu": {Value: 0.1, Interval: sec}}}
		load, _ := member.Measure(new(l.Stats(now)), now)
		in.Fleet.Add(load, 1)
		d = law.Step(in, now)
		if err := l.Swap(member.Params(d.Setting, wire.Override{}, 0), now); err != nil {
			t.Fatal(err)
		}
	}
	return d
}

func TestARateThatMakesRequestsWaitIsRaised(t *testing.T) {
	queue := policy.Queue{Size: 20, Timeout: policy.Duration(sec)}
	for name, c := range map[string]struct {
		adapt     policy.Adapt
		queue     policy.Queue
		algorithm limiter.Algorithm
		callers   int
	}{
		"a full queue":              {policy.Adapt{P99: target}, queue, "", 1000},
		"few callers in a queue":    {policy.Adapt{P99: target}, queue, "", 10},
		"few callers and cpu":       {policy.Adapt{CPU: 0.8}, queue, "", 10},
		"few callers, leaky bucket": {policy.Adapt{CPU: 0.8}, policy.Queue{}, limiter.LeakyBucket, 10},
	} {
		p := adapting(100, c.adapt)
		p.Queue, p.Algorithm = c.queue, c.algorithm
		if d := healthyLoop(t, p, c.callers); d.Setting.Rate < 1000 || d.Setting.Rate > 3000 {
			t.Errorf("%s, with demand for 1000/s: %v", name, d)
		}
	}
}

func TestAnEditIsNotUndoneByAnEarlierOverload(t *testing.T) {
	for _, c := range []struct {
		edited policy.Policy
		rate   float64
	}{
		{adapting(200, policy.Adapt{P99: target}), 200},
		{adapting(1000, policy.Adapt{P99: target, MaxRate: perSecond(1000)}), 1000},
	} {
		p := newPlant(t, adapting(1000, policy.Adapt{P99: target}), constant(0.01))
		p.run(time.Minute)
		p.capacity = 100
		p.run(time.Minute)
		p.capacity, p.offered = 0, 10
		p.law.Update(c.edited)
		if p.run(time.Minute); p.rate != c.rate || p.last().Reason != reason.Steady {
			t.Errorf("want a steady %v/s: %v", c.rate, p.last())
		}
	}
}
