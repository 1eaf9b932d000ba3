package planning

import (
	"cmp"
	"math"
	"time"

	"github.com/flyball/flyball/internal/builtin"
	"github.com/flyball/flyball/internal/reason"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
)

const (
	// RecommendEvery is how often the controller steps each Recommender.
	RecommendEvery = 5 * time.Second

	// fill is the part of its capacity that a replica is planned to use. With cpu: 80%, that is 68% of its CPU.
	fill = 0.85
	// mostGrowth bounds a recommendation, as a multiple of the fleet: nothing learned holds further out.
	mostGrowth = 10
	// Admitted load must have been limited for this long before it is taken for capacity.
	limitedFor = 15 * time.Second
	// A capacity that fell during an overload comes back over about this long.
	recovery = time.Hour
)

// Recommender works out how many replicas a policy's offered load needs. An autoscaler that watches
// CPU cannot: it never sees the load that was refused. One agent counts as one replica.
// The zero value is ready to use. It is not safe for concurrent use.
type Recommender struct {
	replicas int
	now      time.Duration
	fleet    fleetSize

	// admitted and cpu are running means for one replica.
	admitted, cpu float64

	// ceiling is what one replica admitted while something other than CPU was the limit, and
	// recovered what it was thought to manage before. Both are zero until there has been such a limit.
	ceiling, recovered float64
	limited            time.Duration
	limitedAgents      int // when the limit was reached
}

// Demand is what a Recommender sees at one step.
type Demand struct {
	Policy *policy.Policy
	// Agents is zero when the reports cannot be had.
	Agents int
	Load   wire.Load
	// Readings has the value of each signal that can be acted on, by name.
	Readings map[string]float64
	// Reason and Signal are those of the law's latest decision.
	Reason reason.Reason
	Signal string
	// Forecast is the offered load one Horizon ahead, or zero if there is none.
	Forecast float64
}

// Step returns the number of replicas, which is zero only until there has been an agent, or for a
// policy with no objectives or with a key. It never falls while a signal is missing or over its target.
// now is the time since any fixed origin.
func (r *Recommender) Step(d Demand, now time.Duration) int {
	elapsed := min(max(now-r.now, 0), 2*RecommendEvery)
	r.now = now
	if d.Policy.Adapt == nil || !d.Policy.Key.IsZero() {
		*r = Recommender{}
		return 0
	}
	if d.Agents <= 0 || !(d.Load.Offered >= 0 && d.Load.Admitted >= 0 && d.Load.Offered+d.Load.Admitted <= maxRate) {
		return r.replicas
	}
	r.learnCPU(&d, elapsed)
	r.learnCeiling(&d, elapsed)

	settled := r.fleet.settled(d.Agents, elapsed)
	wanted := settled
	if capacity := r.capacity(d.Policy); capacity > 0 {
		wanted = int(min(max(math.Ceil(d.toServe()/(fill*capacity)), 1), mostGrowth*float64(d.Agents)))
	}
	if !d.healthy() {
		wanted = max(wanted, r.replicas, settled)
	}
	r.replicas = wanted
	return wanted
}

// fleetSize sees through the extra or missing agents of a rollout. An autoscaler that was told to
// keep those would make each passing change permanent.
type fleetSize struct {
	size, latest   int
	age, unchanged time.Duration
}

func (f *fleetSize) settled(agents int, elapsed time.Duration) int {
	f.age, f.unchanged = f.age+elapsed, f.unchanged+elapsed
	if agents != f.latest {
		f.latest, f.unchanged = agents, 0
	}
	if f.age < time.Minute || f.unchanged >= 10*time.Minute {
		f.size = agents
	}
	return f.size
}

// toServe leaves out what max_rate would refuse however many replicas there were.
func (d *Demand) toServe() float64 {
	load := d.Load.Offered
	if d.Forecast > load { // false for NaN
		load = d.Forecast
	}
	if _, highest := d.Policy.Bounds(); d.Policy.Shared() {
		return min(load, highest)
	}
	return load
}

func (d *Demand) healthy() bool {
	for _, signal := range d.Policy.Signals() {
		if value, found := d.Readings[signal.Name]; !found || value > signal.Target {
			return false
		}
	}
	return !d.Load.Shedding()
}

// atCeiling reports whether the guard, or a signal other than CPU, is what limits the load admitted.
func (d *Demand) atCeiling() bool {
	bySignal := d.Reason == reason.Cut || d.Reason == reason.AtTarget || d.Reason == reason.Settling || d.Reason == reason.AtMin
	return d.Load.Admitted > 0 && d.Reason != reason.NotLoad && d.Reason != reason.Overridden &&
		(d.Load.Shedding() || bySignal && d.Signal != builtin.CPU && d.Load.Throttled > 0.1*d.Load.Admitted)
}

// capacity is the load that one replica can take within the objectives, or zero if that is unknown.
func (r *Recommender) capacity(p *policy.Policy) float64 {
	if r.cpu == 0 || p.Adapt.CPU == 0 {
		return r.ceiling
	}
	return min(r.admitted/r.cpu*p.Adapt.CPU, cmp.Or(r.ceiling, math.Inf(1)))
}

func (r *Recommender) learnCPU(d *Demand, elapsed time.Duration) {
	cpu := min(d.Readings[builtin.CPU], 1)
	if d.Policy.Adapt.CPU == 0 || cpu <= 0 || d.Load.Admitted == 0 || d.Reason == reason.NotLoad {
		return
	}
	// Near idle, CPU is mostly overhead, and says little of what a request costs.
	w := weight(elapsed, 5*time.Minute) * math.Pow(min(cpu/d.Policy.Adapt.CPU, 1), 2)
	r.admitted += w * (d.Load.Admitted/float64(d.Agents) - r.admitted)
	r.cpu += w * (cpu - r.cpu)
}

func (r *Recommender) learnCeiling(d *Demand, elapsed time.Duration) {
	each := d.Load.Admitted / float64(d.Agents)
	if !d.atCeiling() {
		// One step off the limit does not end an overload: the law probes, and reports waver.
		r.limited = max(0, r.limited-elapsed)
		if r.ceiling > 0 && r.limited == 0 && d.healthy() {
			r.ceiling += weight(elapsed, recovery) * max(0, r.recovered-r.ceiling)
			r.ceiling += weight(elapsed, 5*time.Minute) * max(0, each-r.ceiling)
		}
		return
	}
	if r.limited == 0 {
		r.limitedAgents, r.recovered = d.Agents, r.capacity(d.Policy)/fill
		if r.cpu == 0 {
			r.recovered = r.ceiling
		}
	}
	r.limited = min(r.limited+elapsed, 8*limitedFor)
	switch {
	case r.limited < limitedFor:
	case d.Agents > r.limitedAgents && each < r.ceiling:
		// More replicas have not admitted more, as when a shared database is the limit.
		// Learning from that would ask for more still, without end.
	case r.ceiling == 0:
		r.ceiling = each
	default:
		r.ceiling += weight(elapsed, 30*time.Second) * (each - r.ceiling)
	}
}
