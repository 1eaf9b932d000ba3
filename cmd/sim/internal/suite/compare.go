package suite

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/flyball/flyball/sim"
)

// Score is how a law did, as means over seeds and scenarios.
type Score struct {
	// LostGoodput is a fraction of the clairvoyant limiter's goodput.
	LostGoodput      float64 `json:"lost_goodput"`
	ViolationSeconds float64 `json:"violation_seconds"`
}

// Report is the outcome of a comparison.
type Report struct {
	Version int `json:"version"`
	Seeds   int `json:"seeds"`
	// Laws has flyball and the rivals. Their means leave out gateway scenarios, which few can run.
	Laws      []Standing `json:"laws"`
	Ablations []Standing `json:"ablations"`
	Scenarios []Outcome  `json:"scenarios"`
	// WorstGap is where flyball is furthest behind a rival, or least ahead. It needs both to have run.
	WorstGap *Gap `json:"worst_gap,omitempty"`
}

// Standing is one law over all scenarios.
type Standing struct {
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
	Score
	LatencyOnly *Score `json:"latency_only,omitempty"`
}

// Outcome is all laws in one scenario.
type Outcome struct {
	Name        string  `json:"name"`
	LatencyOnly bool    `json:"latency_only"`
	Gateway     bool    `json:"gateway"`
	Seconds     float64 `json:"seconds"`
	// ReferenceViolationSeconds is the clairvoyant limiter's own time over an objective.
	ReferenceViolationSeconds float64          `json:"clairvoyant_violation_seconds"`
	Laws                      map[string]Score `json:"laws"`
	Gap                       *Gap             `json:"gap,omitempty"`
}

// Gap is flyball against the rival that lost the least goodput in a scenario.
type Gap struct {
	Scenario string `json:"scenario"`
	Rival    string `json:"rival"`
	// LostGoodput is flyball's less the rival's, so it is positive where flyball is behind.
	LostGoodput float64 `json:"lost_goodput"`
}

// Options are the choices of a comparison.
type Options struct {
	// Seeds is the number of runs of each law in each scenario, with seeds from 1.
	Seeds int
	// Progress, when set, is told how many of the cases x seeds are done, from several goroutines.
	Progress func(done int64)
}

// trial is every law's run on one seed of one scenario.
type trial struct {
	reference *sim.Result
	results   []*sim.Result // nil for a law that cannot run
}

// Compare runs every contender in every case, in parallel. The Report does not depend on the order.
func Compare(ctx context.Context, cases []Case, contenders []Contender, opts Options) (*Report, error) {
	seeds := max(1, opts.Seeds)
	trials := make([]trial, len(cases)*seeds)
	err := inParallel(ctx, len(trials), opts.Progress, func(ctx context.Context, i int) error {
		c := &cases[i/seeds]
		if err := trials[i].run(ctx, c, contenders, sim.Options{Seed: uint64(i%seeds + 1)}); err != nil {
			return fmt.Errorf("scenario %s: %w", c.Name, err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	report := &Report{Version: 1, Seeds: seeds, Laws: []Standing{}, Ablations: []Standing{}}
	for i := range cases {
		o := summarise(&cases[i], contenders, trials[i*seeds:][:seeds])
		report.Scenarios = append(report.Scenarios, o)
		if o.Gap != nil && !o.Gateway && (report.WorstGap == nil || o.Gap.LostGoodput > report.WorstGap.LostGoodput) {
			report.WorstGap = o.Gap
		}
	}
	for _, c := range contenders {
		report.rank(c)
	}
	return report, nil
}

// inParallel calls do for each part, on every core, and stops at the first error.
func inParallel(ctx context.Context, parts int, progress func(done int64), do func(context.Context, int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	var done atomic.Int64
	for i := range parts {
		group.Go(func() error {
			err := do(ctx, i)
			if err == nil && progress != nil {
				progress(done.Add(1))
			}
			return err
		})
	}
	return group.Wait()
}

func (t *trial) run(ctx context.Context, c *Case, contenders []Contender, opts sim.Options) (err error) {
	t.reference, err = sim.Clairvoyant(ctx, &c.Scenario, opts)
	if err != nil {
		return err
	}
	t.results = make([]*sim.Result, len(contenders))
	for i, contender := range contenders {
		if c.Gateway && !contender.Gateway {
			continue
		}
		t.results[i], err = sim.Run(ctx, &c.Scenario, contender.Law, opts)
		if err != nil {
			return fmt.Errorf("%s: %w", contender.Name, err)
		}
	}
	return nil
}

func summarise(c *Case, contenders []Contender, trials []trial) Outcome {
	o := Outcome{Name: c.Name, LatencyOnly: c.LatencyOnly(), Gateway: c.Gateway, Seconds: trials[0].reference.Seconds, Laws: map[string]Score{}}
	for _, t := range trials {
		o.ReferenceViolationSeconds += float64(t.reference.ViolationSeconds)
	}
	o.ReferenceViolationSeconds /= float64(len(trials))
	var ours, best string
	for i, contender := range contenders {
		if trials[0].results[i] == nil {
			continue
		}
		var scores []Score
		for _, t := range trials {
			scores = append(scores, Score{t.results[i].Lost(t.reference), float64(t.results[i].ViolationSeconds)})
		}
		score := *mean(scores)
		o.Laws[contender.Name] = score
		if contender.Kind == Shipped {
			ours = contender.Name
		} else if contender.Kind != Ablation && (best == "" || score.better(o.Laws[best])) {
			best = contender.Name
		}
	}
	if ours != "" && best != "" {
		o.Gap = &Gap{c.Name, best, o.Laws[ours].LostGoodput - o.Laws[best].LostGoodput}
	}
	return o
}

// better goes by goodput, and settles a tie by the time over an objective.
func (s Score) better(other Score) bool {
	return s.LostGoodput < other.LostGoodput || s.LostGoodput == other.LostGoodput && s.ViolationSeconds < other.ViolationSeconds
}

// rank adds a contender's means over the scenarios to Laws or Ablations.
func (r *Report) rank(c Contender) {
	var all, latencyOnly []Score
	for _, o := range r.Scenarios {
		if o.Gateway {
			continue
		}
		all = append(all, o.Laws[c.Name])
		if o.LatencyOnly {
			latencyOnly = append(latencyOnly, o.Laws[c.Name])
		}
	}
	if len(all) == 0 {
		return
	}
	if standing := (Standing{c.Name, c.Kind, *mean(all), mean(latencyOnly)}); c.Kind == Ablation {
		r.Ablations = append(r.Ablations, standing)
	} else {
		r.Laws = append(r.Laws, standing)
	}
}

// mean is nil if there are no scores.
func mean(scores []Score) *Score {
	if len(scores) == 0 {
		return nil
	}
	var sum Score
	for _, s := range scores {
		sum.LostGoodput += s.LostGoodput
		sum.ViolationSeconds += s.ViolationSeconds
	}
	n := float64(len(scores))
	return &Score{sum.LostGoodput / n, sum.ViolationSeconds / n}
}
