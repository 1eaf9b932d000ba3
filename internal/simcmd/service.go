package simcmd

import (
	"cmp"
	"math"
	"time"

	"github.com/flyball/flyball/internal/chart"
	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/sim"
)

const (
	defaultLatency = 50 * time.Millisecond
	// latencyRoom is a p99 objective over the mean latency of an idle service, where one must stand in for the other.
	latencyRoom = 5
	// headroom is capacity over a policy's rate. With none, a fixed limit would never drain its first burst.
	headroom   = 1.25
	workSpread = 0.5
)

// serviceFlags describe a service when there is no scenario to do so.
type serviceFlags struct {
	capacity                 string
	instances                uint16
	latency, timeout, scrape time.Duration
}

func (f *serviceFlags) add(cmd cli.Flagger) {
	cmd.Flag("service.capacity", "The most that the whole service can finish. The default is a quarter above the policy's rate, or half a trace's peak.").
		PlaceHolder("500/s").StringVar(&f.capacity)
	cmd.Flag("service.latency", "Its mean latency when idle. The default is a fifth of the p99 objective, or 50ms.").
		PlaceHolder("DURATION").SetValue((*span)(&f.latency))
	cmd.Flag("service.instances", "How many instances share the load.").PlaceHolder("1").Uint16Var(&f.instances)
	cmd.Flag("clients.timeout", "When clients give up.").PlaceHolder("DURATION").SetValue((*span)(&f.timeout))
	cmd.Flag("scrape.interval", "How often Prometheus scrapes.").PlaceHolder("15s").SetValue((*span)(&f.scrape))
}

// shapes reports whether any flag describes the service itself.
func (f *serviceFlags) shapes() bool { return f.capacity != "" || f.instances != 0 || f.latency != 0 }

func (f *serviceFlags) adjust(s *sim.Scenario) {
	s.Clients.Timeout = cmp.Or(f.timeout, s.Clients.Timeout)
	s.Metrics.ScrapeInterval = cmp.Or(f.scrape, s.Metrics.ScrapeInterval)
}

// model gives the experiment a pool of workers, and a policy and a load if it has none.
func (f *serviceFlags) model(e *experiment) error {
	capacity, err := f.chooseCapacity(e)
	if err != nil {
		return err
	}
	latency := cmp.Or(f.latency, e.tightestTarget()/latencyRoom, defaultLatency)
	// Workers come whole, so the work is shortened to give the capacity exactly and the rest of
	// the latency is spent waiting on something that never congests.
	instances := max(1, int(f.instances))
	workers := max(1, math.Floor(min(capacity*latency.Seconds()/float64(instances), 1e9)+1e-9))
	work := time.Duration(workers * float64(instances) / capacity * 1e9)
	e.Service = sim.Service{Instances: instances, Workers: int(workers), Work: []sim.Work{{Mean: work, Spread: workSpread}}}
	if work > latency+latency/100 {
		e.note("A capacity this low takes %s a request, with one worker in each instance.", chart.Seconds(work.Seconds()))
	} else if f.latency == 0 {
		e.note("Assumed %s a request when idle: set --service.latency.", chart.Seconds(latency.Seconds()))
	}
	if work < latency-latency/100 {
		e.Service.Dependency.Latency = latency - work
	}
	target := cmp.Or(e.Policy.Target(), max((latencyRoom*max(latency, work)).Round(time.Millisecond), time.Millisecond))
	if len(e.candidates) == 0 {
		e.Policy = policy.Policy{Name: "default", Adapt: &policy.Adapt{P99: policy.Duration(target)}}
		e.note("Assumed a policy of p99 %v: give your own with --config.file.", target)
	}
	if max(latency, work) >= target {
		e.note("Even when idle, this service is slower than the objective of %v, so no limit can meet it.", target)
	}
	e.Deadline, e.Clients.Timeout = target, latencyRoom*target
	if e.trace == nil {
		e.Name, e.Description = defaultScenario, "Load jumps from 0.6 to three times capacity for three minutes."
		calm := sim.Phase{For: 2 * time.Minute, Rate: 0.6 * capacity}
		e.Load = []sim.Phase{calm, {For: 3 * time.Minute, Rate: 3 * capacity}, calm}
	}
	return nil
}

func (f *serviceFlags) chooseCapacity(e *experiment) (float64, error) {
	if f.capacity != "" {
		rate, err := policy.ParseRate(f.capacity)
		if err != nil || rate.PerSecond() < 1e-4 {
			return 0, cli.Usagef("--service.capacity is %q: give a positive rate, such as 500/s", f.capacity)
		}
		return rate.PerSecond(), nil
	}
	capacity, source := f.guessCapacity(e, &e.Policy)
	if capacity == 0 {
		return 0, cli.Usagef("nothing says how much the service can take, such as a policy's rate or a trace: give --service.capacity, as in 500/s")
	}
	e.note("Assumed a capacity of %s/s, %s: set --service.capacity.", chart.Number(capacity), source)
	return capacity, nil
}

// guessCapacity gives zero if neither the policy nor a trace suggests one.
func (f *serviceFlags) guessCapacity(e *experiment, p *policy.Policy) (capacity float64, source string) {
	if p.Rate.PerSecond() == 0 || !p.Key.IsZero() {
		if e.trace == nil {
			return 0, ""
		}
		return e.trace.Summary.PeakRate / 2, "half the trace's peak"
	}
	capacity, source = p.Rate.PerSecond()*headroom, "a quarter above the policy's rate"
	if !p.Shared() {
		capacity *= float64(max(1, f.instances))
	}
	if e.trace != nil && e.trace.Summary.Cost > 0 {
		capacity, source = capacity*e.trace.Summary.Requests/e.trace.Summary.Cost, source+" over the mean cost"
	}
	return capacity, source
}

// checkComparable refuses to guess a capacity from one of several configs, since that one would then win.
func (f *serviceFlags) checkComparable(e *experiment) error {
	if f.capacity != "" {
		return nil
	}
	for i := 1; i < len(e.candidates); i++ {
		a, b := &e.candidates[0], &e.candidates[i]
		first, _ := f.guessCapacity(e, &a.Policy)
		other, _ := f.guessCapacity(e, &b.Policy)
		if first != other {
			return cli.Usagef("%s and %s suggest different capacities, and the choice would decide the comparison: give --service.capacity", a.label, b.label)
		}
	}
	return nil
}

// tightestTarget is the lowest p99 objective of any candidate, or zero.
func (e *experiment) tightestTarget() (tightest time.Duration) {
	for i := range e.candidates {
		if target := e.candidates[i].Target(); target > 0 && (tightest == 0 || target < tightest) {
			tightest = target
		}
	}
	return tightest
}
