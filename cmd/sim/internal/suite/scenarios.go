package suite

import (
	"slices"
	"strconv"
	"time"

	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/sim"
)

const (
	ms  = time.Millisecond
	sec = time.Second
)

// Case is a scenario of the comparison.
type Case struct{ sim.Scenario }

// LatencyOnly reports whether p99 is the only objective, so that every rival can see all that matters.
func (c *Case) LatencyOnly() bool {
	o := c.Objectives()
	return o.CPU == 0 && o.Backlog == 0
}

// Scenarios returns the built-in suite.
func Scenarios() []Case {
	return slices.Concat(loadShapes(), capacityChanges(), scales(), workloads(), dependencies(), otherObjectives(), metricsPaths())
}

// newCase takes load in multiples of the starting capacity. The policy is a target and no more.
func newCase(name, description string, service sim.Service, target time.Duration, load ...sim.Phase) Case {
	c := Case{sim.Scenario{Name: name, Description: description, Service: service, Clients: sim.Clients{Timeout: 5 * target}}}
	capacity := c.Capacity()
	for _, phase := range load {
		phase.Rate *= capacity
		c.Load = append(c.Load, phase)
	}
	c.Policy = policy.Policy{Name: name, Adapt: &policy.Adapt{P99: policy.Duration(target)}}
	return c
}

func (c Case) with(changes ...sim.Change) Case {
	c.Changes = changes
	return c
}

func perSecond(rate float64) policy.Rate { return policy.Rate{Count: rate, Period: sec} }

func pool(instances, workers int, mean time.Duration, spread float64) sim.Service {
	return sim.Service{Instances: instances, Workers: workers, Work: []sim.Work{{Mean: mean, Spread: spread}}}
}

func hold(load float64, length time.Duration) sim.Phase { return sim.Phase{For: length, Rate: load} }

func ramp(load float64, length time.Duration) sim.Phase {
	return sim.Phase{For: length, Rate: load, Ramp: true}
}

// surge is load before, during and after an overload.
func surge(peak float64) []sim.Phase {
	return []sim.Phase{hold(0.6, 120*sec), hold(peak, 180*sec), hold(0.6, 120*sec)}
}

func loadShapes() []Case {
	exponential := sim.Service{Instances: 3, Workers: 8, Work: []sim.Work{{Mean: 150 * ms, Exponential: true}}}
	low := newCase("start-too-low", "The policy's rate starts at a twentieth of capacity, under a load that needs no limit.",
		pool(2, 16, 120*ms, 0.6), 800*ms, hold(0.7, 480*sec))
	low.Policy.Rate = perSecond(low.Capacity() / 20)
	retries := newCase("retry-storm", "A short surge, with clients that time out early and retry three times.",
		pool(2, 8, 80*ms, 0.5), 400*ms, hold(0.8, 90*sec), hold(2, 40*sec), hold(0.8, 170*sec))
	retries.Clients = sim.Clients{Timeout: 600 * ms, Retries: 3, Backoff: 200 * ms}
	skewed := pool(5, 4, 80*ms, 0.5)
	skewed.Skew = []float64{8, 4, 2, 1, 1}
	return []Case{
		newCase("surge", "Load jumps to three times capacity for three minutes.", pool(4, 4, 80*ms, 0.5), 400*ms, surge(3)...),
		newCase("ramp", "Load climbs to 2.5 times capacity and falls back.",
			exponential, 1200*ms, hold(0.3, 60*sec), ramp(2.5, 300*sec), ramp(0.3, 240*sec)),
		newCase("bursts", "Ten seconds at four times capacity, in every fifty.",
			pool(2, 4, 25*ms, 0.5), 150*ms, slices.Repeat([]sim.Phase{hold(0.5, 40*sec), hold(4, 10*sec)}, 7)...),
		newCase("start-overloaded", "Three times capacity from the first second.", pool(1, 64, 400*ms, 0.7), 2*sec, hold(3, 240*sec)),
		low,
		newCase("long-overload", "Twice capacity for three hours.", pool(2, 8, 800*ms, 0.5), 4*sec, hold(0.6, 300*sec), hold(2, 3*time.Hour)),
		newCase("idle-then-spike", "A quarter of an hour almost idle, then five times capacity.",
			pool(2, 8, 50*ms, 0.3), 200*ms, hold(0.02, 900*sec), hold(5, 60*sec), hold(0.5, 60*sec)),
		retries,
		newCase("skewed", "One of five instances gets half the load.", skewed, 500*ms, hold(0.3, 120*sec), hold(1.4, 240*sec), hold(0.3, 120*sec)),
	}
}

func capacityChanges() []Case {
	return []Case{
		newCase("capacity-lost", "Six workers in ten are lost under steady load, and come back.",
			pool(4, 10, 200*ms, 0.5), sec, hold(0.85, 600*sec)).
			with(sim.Change{At: 150 * sec, Workers: 4}, sim.Change{At: 420 * sec, Workers: 10}),
		newCase("capacity-gained", "An overloaded service gets twice, then three times, the workers.",
			pool(2, 6, 100*ms, 0.3), 300*ms, hold(2.2, 480*sec)).
			with(sim.Change{At: 120 * sec, Workers: 12}, sim.Change{At: 300 * sec, Workers: 18}),
	}
}

func scales() []Case {
	fast := newCase("50000-per-second", "A surge to 50,000 requests a second, of 4 ms each.",
		pool(16, 8, 4*ms, 0.6), 25*ms, hold(0.625, 10*sec), hold(1.5625, 24*sec), hold(0.625, 6*sec))
	fast.Metrics.ScrapeInterval = 5 * sec
	return []Case{
		newCase("2-per-second", "Two requests a second, on two workers that can finish 1.3.",
			pool(1, 2, 1500*ms, 0.4), 8*sec, hold(0.5, 600*sec), hold(1.5, 2400*sec), hold(0.5, 600*sec)),
		fast,
		newCase("llm", "Calls of 30 seconds, at 2.5 times capacity for forty minutes.",
			pool(2, 32, 30*sec, 0.4), 100*sec, hold(0.6, 900*sec), hold(2.5, 2400*sec), hold(0.6, 900*sec)),
	}
}

func workloads() []Case {
	mix := func(slowShare float64, fast, slow time.Duration) []sim.Work {
		return []sim.Work{{Share: 1 - slowShare, Mean: fast, Spread: 0.3}, {Share: slowShare, Mean: slow, Spread: 0.2}}
	}
	pausing := pool(3, 4, 50*ms, 0.5)
	pausing.Pause, pausing.PauseEvery = 200*ms, 8*sec
	shared := sim.Service{Instances: 3, Cores: 2, Collapse: 0.05, Work: []sim.Work{{Mean: 25 * ms, Spread: 0.5}}}
	return []Case{
		newCase("heavy-tail", "A surge, where the p99 of work is ten times its mean.", pool(2, 12, 100*ms, 2.5), 2*sec, surge(2)...),
		newCase("two-peaked", "A surge, where one request in ten costs forty times the rest.",
			sim.Service{Instances: 2, Workers: 6, Work: mix(0.1, 10*ms, 400*ms)}, sec, surge(2)...),
		newCase("shifting-mix", "Under steady load, costly requests go from a tenth to a half, and back.",
			sim.Service{Instances: 3, Workers: 6, Work: mix(0.1, 40*ms, 300*ms)}, 900*ms, hold(0.75, 540*sec)).
			with(sim.Change{At: 150 * sec, Work: mix(0.5, 40*ms, 300*ms)}, sim.Change{At: 390 * sec, Work: mix(0.1, 40*ms, 300*ms)}),
		newCase("gc-pauses", "A surge, on instances that stop for 200 ms about every 8 s.", pausing, 500*ms, surge(2)...),
		newCase("cpu-collapse", "A surge with no worker pool: throughput falls as requests share the cores.", shared, 400*ms, surge(2.2)...),
	}
}

func dependencies() []Case {
	calling := func(s sim.Service, d sim.Dependency) sim.Service {
		s.Dependency = d
		return s
	}
	over := newCase("slow-dependency-over", "A dependency slows until it alone is over the target. Nothing is congested.",
		calling(pool(2, 4, 20*ms, 0.5), sim.Dependency{Latency: 30 * ms, Spread: 0.2}), 300*ms, hold(0.5, 600*sec)).
		with(sim.Change{At: 120 * sec, DependencyLatency: 600 * ms}, sim.Change{At: 420 * sec, DependencyLatency: 30 * ms})
	over.Deadline = over.Clients.Timeout
	return []Case{
		newCase("slow-dependency-under", "A dependency slows, but stays under the target. Nothing is congested.",
			calling(pool(3, 4, 30*ms, 0.5), sim.Dependency{Latency: 20 * ms, Spread: 0.1}), 500*ms, hold(0.6, 450*sec)).
			with(sim.Change{At: 120 * sec, DependencyLatency: 300 * ms}, sim.Change{At: 330 * sec, DependencyLatency: 20 * ms}),
		over,
		newCase("shared-dependency", "Six instances overload one database, which then loses half its connections.",
			calling(pool(6, 32, 10*ms, 0.5), sim.Dependency{Latency: 120 * ms, Spread: 0.5, Slots: 24}), 700*ms,
			hold(0.7, 120*sec), hold(1.6, 300*sec), hold(0.4, 60*sec)).
			with(sim.Change{At: 270 * sec, DependencySlots: 12}),
	}
}

func otherObjectives() []Case {
	service := pool(2, 64, 40*ms, 0.6)
	service.Cores, service.Collapse = 4, 0.02
	cpu := newCase("cpu-bound", "A surge, with an objective of 80% CPU as well.",
		service, 600*ms, hold(0.5, 120*sec), hold(1.6, 360*sec), hold(0.5, 120*sec))
	cpu.limitCPU(0.8)

	service = pool(2, 16, 20*ms, 0.5)
	service.Backlog = sim.Backlog{Drain: 120, Deadline: 60 * sec}
	backlog := newCase("backlog-bound", "Quick answers leave jobs for consumers, who fall behind and then slow down.",
		service, 200*ms, hold(0.7, 120*sec), hold(1.6, 600*sec), hold(0.4, 180*sec)).
		with(sim.Change{At: 420 * sec, Drain: 80})
	backlog.limitBacklog(3000)
	return []Case{cpu, backlog}
}

// limitCPU and limitBacklog state a rate too, as docs/control.md advises for such objectives:
// no request shows them, so nothing else holds them until the first readings are in.
func (c *Case) limitCPU(share float64) {
	c.Policy.Rate, c.Policy.Adapt.CPU = perSecond(c.Capacity()), share
}

func (c *Case) limitBacklog(jobs float64) {
	c.Policy.Rate = perSecond(c.Capacity())
	c.Policy.Adapt.Signals = []policy.Signal{{Name: "backlog", Query: "sum(jobs_waiting)", Target: jobs}}
}

func metricsPaths() (cases []Case) {
	for _, seconds := range []int{5, 15, 60} {
		interval := time.Duration(seconds) * sec
		c := newCase("scrape-"+strconv.Itoa(seconds)+"s", "A surge, during which work slows by a third, scraped every "+interval.String()+".",
			pool(3, 6, 150*ms, 0.8), 1200*ms, hold(0.6, 180*sec), hold(1.8, 420*sec), hold(0.5, 120*sec)).
			with(sim.Change{At: 390 * sec, Speed: 0.67})
		c.Metrics.ScrapeInterval = interval
		cases = append(cases, c)
	}
	down := newCase("prometheus-down", "Prometheus is down for five minutes, in which load surges and half the workers are lost.",
		pool(3, 8, 160*ms, 0.5), 750*ms, hold(0.6, 150*sec), hold(2, 330*sec), hold(0.4, 120*sec)).
		with(sim.Change{At: 300 * sec, Workers: 4})
	down.Metrics.Outages = []sim.Outage{{At: 120 * sec, For: 300 * sec}}
	gateway := newCase("gateway", "A surge, then a loss of workers, behind a gateway that loses 1% of ends.",
		pool(2, 8, 160*ms, 0.5), sec, hold(0.6, 120*sec), hold(1.6, 720*sec), hold(0.4, 120*sec)).
		with(sim.Change{At: 480 * sec, Workers: 6})
	gateway.Gateway = true
	blind := gateway
	gateway.Ends = &sim.Ends{Lost: 0.01, Delay: ms}
	blind.Name, blind.Description = "gateway-no-ends", "The same behind a gateway that reports no ends, so that a query of the service's latency moves the rate."
	blind.Policy.Rate, blind.Metrics.Signals = perSecond(blind.Capacity()), map[string]string{"latency": "p99"}
	blind.Policy.Adapt = &policy.Adapt{Signals: []policy.Signal{{Name: "latency", Query: "simulated", Target: gateway.Policy.Target().Seconds()}}}
	return append(cases, down, gateway, blind)
}
