package experiment

import (
	"cmp"
	"math"
	"time"

	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/internal/text"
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

// Service is what a user has said about a service that no scenario describes. Zero values are guessed.
type Service struct {
	// Capacity is a rate, such as 500/s.
	Capacity  string
	Instances uint16
	// Latency is the mean when idle.
	Latency time.Duration
}

// Model gives the experiment a pool of workers, and a policy and a load if it has none.
func (e *Experiment) Model(given Service) error {
	f, latency := e.fit(), cmp.Or(given.Latency, e.tightestTarget()/latencyRoom, defaultLatency)
	if f != nil {
		e.noteFit(f, given)
		latency = cmp.Or(given.Latency, time.Duration(f.Mean*1e9))
	}
	capacity, err := e.chooseCapacity(given)
	if err != nil {
		return err
	}
	latency = e.staff(given, capacity, latency)
	room := latencyRoom * latency
	if f != nil {
		room = max(room, 2*e.UnloadedP99()) // a real tail can be far longer
	}
	target := cmp.Or(e.Policy.Target(), max(room.Round(time.Millisecond), time.Millisecond))
	if len(e.Candidates) == 0 {
		e.Policy = policy.Policy{Name: "default", Adapt: &policy.Adapt{P99: policy.Duration(target)}}
		e.Note("Assumed a policy of p99 %v: give your own with --config.file.", target)
	}
	if latency >= target || f != nil && e.UnloadedP99() > target {
		e.Note("Even when idle, this service is slower than the objective of %v, so no limit can meet it.", target)
	}
	e.Deadline, e.Clients.Timeout = target, latencyRoom*target
	e.Surge(capacity)
	return nil
}

// staff gives the experiment its pool of workers, and returns the latency that results. Workers come whole, so the work
// is shortened to give the capacity exactly and the rest of the latency is spent waiting on something that never congests.
func (e *Experiment) staff(given Service, capacity float64, latency time.Duration) time.Duration {
	f, slack := e.fit(), 0.01
	instances := max(1, int(given.Instances))
	busy := min(capacity*latency.Seconds()/float64(instances), 1e9)
	workers := max(1, math.Floor(busy+1e-9))
	if f != nil && given.Latency == 0 && math.Abs(math.Round(busy)-busy) <= fitError*busy {
		workers, slack = math.Round(busy), fitError
	}
	work := time.Duration(workers * float64(instances) / capacity * 1e9)
	e.Service = sim.Service{Instances: instances, Workers: int(workers), Work: []sim.Work{{Mean: work, Spread: workSpread}}}
	if f != nil {
		e.Service.Work = shapedLike(f, work)
	}
	if float64(work) > (1+slack)*float64(latency) {
		e.Note("A capacity this low takes %s a request, with one worker in each instance.", text.Latency(work.Seconds()))
	} else if given.Latency == 0 && f == nil {
		e.Note("Assumed %s a request when idle: set --service.latency.", text.Latency(latency.Seconds()))
	}
	if float64(work) < (1-slack)*float64(latency) {
		e.Service.Dependency.Latency = latency - work
	}
	return max(latency, work)
}

// Surge gives the experiment a load, unless it has a trace.
func (e *Experiment) Surge(capacity float64) {
	if e.Trace == nil {
		e.Name, e.Description = DefaultScenario, "Load jumps from 0.6 to three times capacity for three minutes."
		calm := sim.Phase{For: 2 * time.Minute, Rate: 0.6 * capacity}
		e.Load = []sim.Phase{calm, {For: 3 * time.Minute, Rate: 3 * capacity}, calm}
	}
}

func (e *Experiment) chooseCapacity(given Service) (float64, error) {
	if given.Capacity != "" {
		rate, err := policy.ParseRate(given.Capacity)
		if err != nil || rate.PerSecond() < 1e-4 {
			return 0, cli.Usagef("--service.capacity is %q: give a positive rate, such as 500/s", given.Capacity)
		}
		return rate.PerSecond(), nil
	}
	capacity, source := e.guessCapacity(given, &e.Policy)
	if capacity == 0 {
		return 0, cli.Usagef("nothing says how much the service can take, such as a policy's rate or a trace: give --service.capacity, as in 500/s")
	}
	if source != "" {
		e.Note("Assumed a capacity of %s/s, %s: set --service.capacity.", text.Short(capacity), source)
	}
	return capacity, nil
}

// guessCapacity gives zero if nothing suggests one, and no source if a log shows it.
func (e *Experiment) guessCapacity(given Service, p *policy.Policy) (capacity float64, source string) {
	f := e.fit()
	if f != nil && f.Capacity > 0 {
		return f.Capacity, ""
	}
	capacity, source = e.suggestedCapacity(given, p)
	if f == nil {
		return capacity, source
	}
	if least := ample(f, float64(max(1, given.Instances))); least > capacity {
		return least, "enough for that load to meet no standing queue"
	}
	return capacity, source
}

// suggestedCapacity is that of the policy's rate or a trace's peak, or zero.
func (e *Experiment) suggestedCapacity(given Service, p *policy.Policy) (capacity float64, source string) {
	if p.Rate.PerSecond() == 0 || !p.Key.IsZero() {
		if e.Trace == nil {
			return 0, ""
		}
		return e.Trace.Summary.PeakRate / 2, "half the trace's peak"
	}
	capacity, source = p.Rate.PerSecond()*headroom, "a quarter above the policy's rate"
	if !p.Shared() {
		capacity *= float64(max(1, given.Instances))
	}
	if e.Trace != nil && e.Trace.Summary.Cost > 0 {
		capacity, source = capacity*e.Trace.Summary.Requests/e.Trace.Summary.Cost, source+" over the mean cost"
	}
	return capacity, source
}

// CheckComparable refuses to guess a capacity from one of several configs, since that one would then win.
func (e *Experiment) CheckComparable(given Service) error {
	if given.Capacity != "" {
		return nil
	}
	for i := 1; i < len(e.Candidates); i++ {
		a, b := &e.Candidates[0], &e.Candidates[i]
		first, _ := e.guessCapacity(given, &a.Policy)
		other, _ := e.guessCapacity(given, &b.Policy)
		if first != other {
			return cli.Usagef("%s and %s suggest different capacities, and the choice would decide the comparison: give --service.capacity", a.Label, b.Label)
		}
	}
	return nil
}

// tightestTarget is the lowest p99 objective of any candidate, or zero.
func (e *Experiment) tightestTarget() (tightest time.Duration) {
	for i := range e.Candidates {
		if target := e.Candidates[i].Target(); target > 0 && (tightest == 0 || target < tightest) {
			tightest = target
		}
	}
	return tightest
}
