package suite

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/flyball/flyball/sim"
)

// randomRequests is about how many a random scenario has, unless ten minutes take more.
const randomRequests = 150_000

// Random draws n scenarios. Each has a service of its own, a target that the service can meet
// when it has no queue, overload in at least one phase, and up to two changes.
func Random(n int, seed uint64) []Case {
	cases := make([]Case, n)
	for i := range cases {
		cases[i] = dice{rand.New(rand.NewPCG(seed, uint64(i)))}.scenario(fmt.Sprintf("random-%d-%d", seed, i+1))
	}
	return cases
}

type dice struct{ *rand.Rand }

// between is even on a logarithmic scale.
func (d dice) between(lowest, highest float64) float64 {
	return lowest * math.Pow(highest/lowest, d.Float64())
}

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func times(d time.Duration, factor float64) time.Duration { return time.Duration(float64(d) * factor) }

func (d dice) scenario(name string) Case {
	service := d.service()
	unloaded := sim.Scenario{Service: service}
	target := min(times(unloaded.UnloadedP99(), d.between(1.5, 5)), 2*time.Minute)
	if d.oneIn(5) {
		service.Pause, service.PauseEvery = times(target-unloaded.UnloadedP99(), 0.5), times(target, d.between(10, 50))
	}
	length := min(max(times(sec, randomRequests/1.3/unloaded.Capacity()), 5*time.Minute), time.Hour)
	if d.oneIn(10) {
		service.Backlog = sim.Backlog{Drain: unloaded.Capacity() * d.between(0.3, 0.7), Deadline: 60*sec + target}
	}
	c := newCase(name, "", service, target, d.load(length)...)
	c.Metrics.ScrapeInterval = []time.Duration{5 * sec, 15 * sec, 15 * sec, 30 * sec, 60 * sec}[d.IntN(5)]
	if service.Backlog.Drain > 0 {
		c.limitBacklog(service.Backlog.Drain * d.between(15, 40))
	} else if service.Cores > 0 && d.oneIn(3) {
		c.limitCPU(d.between(0.7, 0.9))
	}
	if d.oneIn(6) {
		c.Clients = sim.Clients{Timeout: 2 * target, Retries: 1 + d.IntN(3), Backoff: target}
	}
	if d.oneIn(8) {
		c.Metrics.Outages = []sim.Outage{{At: times(length, d.Float64()), For: length / 4}}
	}
	for i := range d.IntN(3) {
		c.Changes = append(c.Changes, d.change(&c, times(length, 0.2+0.35*(float64(i)+d.Float64()))))
	}
	c.Description = describe(&c)
	return c
}

func (d dice) service() sim.Service {
	instances, slots := int(d.between(1, 9)), int(d.between(2, 33))
	mean := times(sec, min(float64(instances*slots)/d.between(10, 600), 3))
	s := pool(instances, slots, mean, d.between(0.2, 2))
	if d.oneIn(4) {
		s.Work = []sim.Work{{Share: 0.9, Mean: mean / 2, Spread: 0.4}, {Share: 0.1, Mean: mean * 11 / 2, Spread: 0.4}}
	}
	if d.oneIn(3) {
		s.Workers, s.Cores, s.Collapse = 0, float64(slots), d.between(0.01, 0.2)
	}
	if d.oneIn(3) {
		s.Dependency = sim.Dependency{Latency: times(mean, d.between(0.3, 3)), Spread: d.between(0.1, 0.8)}
		if d.oneIn(2) {
			s.Dependency.Slots = 1 + int(float64(instances*slots)*float64(s.Dependency.Latency)/float64(mean)*d.between(0.4, 0.9))
		}
	}
	if d.oneIn(4) {
		for range instances {
			s.Skew = append(s.Skew, d.between(1, 5))
		}
	}
	return s
}

func (d dice) load(length time.Duration) []sim.Phase {
	phases := make([]sim.Phase, 3+d.IntN(5))
	overloaded := d.IntN(len(phases))
	for i := range phases {
		phases[i] = sim.Phase{For: (length / time.Duration(len(phases))).Round(sec), Rate: d.between(0.2, 0.9), Ramp: d.oneIn(3)}
		if i == overloaded || d.oneIn(3) {
			phases[i].Rate = d.between(1.2, 4)
		}
	}
	return phases
}

// change slows work by less than the 1.5 that every target leaves room for.
func (d dice) change(c *Case, at time.Duration) sim.Change {
	s, change := &c.Service, sim.Change{At: at}
	switch factor := d.between(0.4, 2); {
	case s.Backlog.Drain > 0:
		change.Drain = s.Backlog.Drain * factor
	case s.Dependency.Slots > 0:
		change.DependencySlots = max(1, int(float64(s.Dependency.Slots)*factor))
	case d.oneIn(3):
		change.Speed = max(factor, 0.8)
	case s.Cores > 0:
		change.Cores = max(1, math.Round(s.Cores*factor))
	default:
		change.Workers = max(1, int(float64(s.Workers)*factor))
	}
	return change
}

func describe(c *Case) string {
	s := &c.Service
	parts := []string{fmt.Sprintf("%d instances, capacity %.0f/s, mean %v, target %v, scraped every %v",
		s.Instances, c.Capacity(), c.UnloadedMean().Round(ms), c.Objectives().P99.Round(ms), c.Metrics.Interval())}
	for _, trait := range []struct {
		present bool
		name    string
	}{
		{s.Cores > 0, "shared cores"}, {len(s.Work) > 1, "two-peaked"}, {len(s.Skew) > 1, "skew"}, {s.Pause > 0, "pauses"},
		{s.Dependency.Latency > 0, "a dependency"}, {s.Backlog.Drain > 0, "a backlog"}, {c.Policy.Adapt.CPU > 0, "a CPU objective"},
		{c.Clients.Retries > 0, "retries"}, {len(c.Metrics.Outages) > 0, "an outage"}, {len(c.Changes) > 0, "changes of capacity"},
	} {
		if trait.present {
			parts = append(parts, trait.name)
		}
	}
	return strings.Join(parts, ", ") + "."
}
