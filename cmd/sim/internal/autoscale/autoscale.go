package autoscale

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/flyball/flyball/internal/planning"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/sim"
)

// Each replica has two cores, and a request takes 200ms of one. Rates are low so that a day runs in seconds.
const (
	cores       = 2
	work        = 200 * time.Millisecond
	replicaRate = cores * float64(time.Second/work)
)

// Options are the choices of one comparison.
type Options struct {
	// CPU is the target utilisation when scaling on CPU.
	CPU     float64
	StartUp time.Duration
	// For is how much of the end of the load is run. What comes before is the forecast's history.
	For time.Duration
	// Peak scales the load, so that at its highest in the run it would keep this many replicas fully busy.
	Peak int
	Seed uint64
}

// Outcome is what came of one way of scaling.
type Outcome struct {
	Offered int64 `json:"offered"`
	Refused int64 `json:"refused"`
	// ReplicaHours includes the time that replicas spent starting.
	ReplicaHours float64 `json:"replica_hours"`
}

// Comparison has both outcomes, for the same requests.
type Comparison struct {
	CPU            Outcome `json:"cpu"`
	Recommendation Outcome `json:"recommendation"`
}

// Compare runs the load once for each way of scaling.
func Compare(ctx context.Context, load Load, o Options) (Comparison, error) {
	first := max(0, len(load.Rates)-1-int(o.For/load.Step))
	if len(load.Rates)-first < 2 || slices.Max(load.Rates[first:]) <= 0 {
		return Comparison{}, errors.New("there is too little load to run: it needs requests, over two steps or more")
	}
	scale := float64(o.Peak) * replicaRate / slices.Max(load.Rates[first:])
	start := scale * load.Rates[first]
	scenario := newScenario(start, o.Peak)
	for _, rate := range load.Rates[first+1:] {
		scenario.Load = append(scenario.Load, sim.Phase{For: load.Step, Rate: scale * rate, Ramp: true})
	}
	history := load.history(first, scale)
	replicas := min(max(1, int(math.Ceil(start/replicaRate/o.CPU))), scenario.Service.Instances)
	run := func(cpu float64) (Outcome, error) {
		law := &scaler{cpuTarget: cpu, startUp: o.StartUp, history: history, ready: replicas}
		r, err := sim.Run(ctx, scenario, law, sim.Options{Seed: o.Seed})
		if err != nil {
			return Outcome{}, err
		}
		return Outcome{r.Offered, r.Refused, float64(law.replicaSeconds) / 3600}, nil
	}
	onCPU, err := run(o.CPU)
	if err != nil {
		return Comparison{}, err
	}
	onRecommendation, err := run(0)
	return Comparison{onCPU, onRecommendation}, err
}

func newScenario(start float64, peak int) *sim.Scenario {
	return &sim.Scenario{
		Name: "autoscale",
		Load: []sim.Phase{{For: time.Second, Rate: start}},
		Service: sim.Service{
			Instances: 3 * peak, Cores: cores, Work: []sim.Work{{Mean: work, Spread: 0.5}},
		},
		Policy: policy.Policy{
			Name: "service", Rate: policy.Rate{Count: float64(peak) * replicaRate, Period: time.Second},
			Adapt: &policy.Adapt{P99: policy.Duration(15 * work), CPU: 0.8},
		},
	}
}

// history is the mean rate in each forecast step of the weeks before a point.
func (l Load) history(end int, scale float64) []float64 {
	const samples = 10
	until := time.Duration(end) * l.Step
	means := make([]float64, min(until, planning.ForecastHistory)/planning.ForecastStep)
	for i := range len(means) * samples {
		ago := planning.ForecastStep * time.Duration(2*i+1) / (2 * samples)
		means[len(means)-1-i/samples] += scale * l.at(until-ago) / samples
	}
	return means
}
