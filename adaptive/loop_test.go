package adaptive

import (
	"slices"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/reason"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

// healthyLoop runs an Agent and a Controller for a minute in front of a service that answers
// at once, and returns the last decision. Each millisecond a request arrives, unless as many as
// there are callers are already waiting.
func healthyLoop(t *testing.T, p policy.Policy, callers int) (d Decision) {
	t.Helper()
	p.Scope = policy.Instance
	controller, agent := NewController(nil), NewAgent(nil, 0)
	l := agent.Limiter()
	follow := func(s wire.Setting, now time.Duration) {
		if _, err := agent.Follow(Orders{Setting: &s}, now); err != nil {
			t.Fatal(err)
		}
	}
	follow(wire.Start(p), 0)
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
		if now%MeasureEvery != 0 {
			continue
		}
		agent.Step(true, now)
		d = controller.Step(Input{
			Policy: &p, Entries: []Entry{{Load: agent.Report(), Revision: 1}},
			Readings: map[string]Reading{"p99": {Value: 0.001, Interval: sec}, "cpu": {Value: 0.1, Interval: sec}},
		}, time.Unix(0, int64(now)))
		follow(d.Setting, now)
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
		p.law.update(c.edited)
		p.run(time.Minute)
		if p.rate != c.rate || p.last().Reason != reason.Steady {
			t.Errorf("want a steady %v/s: %v", c.rate, p.last())
		}
	}
}
