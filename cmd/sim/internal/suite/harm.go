package suite

import (
	"context"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/flyball/flyball/internal/text"
	"github.com/flyball/flyball/sim"
)

// HarmReport is what each law refused of services that needed no limiter.
type HarmReport struct {
	Version  int    `json:"version"`
	Seeds    int    `json:"seeds"`
	Services int    `json:"services"`
	Laws     []Harm `json:"laws"`
}

// Harm is the share of requests that one law refused. A service's share is its mean over the seeds.
type Harm struct {
	Name         string  `json:"name"`
	Kind         Kind    `json:"kind"`
	MeanRefused  float64 `json:"mean_refused"`
	WorstRefused float64 `json:"worst_refused"`
	// WorstService is empty if nothing was refused.
	WorstService string `json:"worst_service,omitempty"`
}

// MeasureHarm runs every contender in every case, normally those of Healthy, and counts refusals.
func MeasureHarm(ctx context.Context, cases []Case, contenders []Contender, opts Options) (*HarmReport, error) {
	seeds := max(1, opts.Seeds)
	refused := make([][]float64, len(cases)*seeds) // by trial, then contender
	err := inParallel(ctx, len(refused), opts.Progress, func(ctx context.Context, i int) error {
		c := &cases[i/seeds]
		for _, contender := range contenders {
			r, err := sim.Run(ctx, &c.Scenario, contender.Law, sim.Options{Seed: uint64(i%seeds + 1)})
			if err != nil {
				return fmt.Errorf("scenario %s: %s: %w", c.Name, contender.Name, err)
			}
			refused[i] = append(refused[i], r.Share(r.Refused))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	report := &HarmReport{Version: 1, Seeds: seeds, Services: len(cases)}
	for law, contender := range contenders {
		harm := Harm{Name: contender.Name, Kind: contender.Kind}
		for i := range cases {
			share := 0.0
			for _, trial := range refused[i*seeds:][:seeds] {
				share += trial[law] / float64(seeds)
			}
			harm.MeanRefused += share / float64(len(cases))
			if share > harm.WorstRefused {
				harm.WorstRefused, harm.WorstService = share, cases[i].Name
			}
		}
		report.Laws = append(report.Laws, harm)
	}
	return report, nil
}

// WriteTable writes a row for each law.
func (r *HarmReport) WriteTable(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "Requests refused on %d healthy services, as means of %d seeds.\n\n", r.Services, r.Seeds)
	fmt.Fprintln(w, "LAW\tMEAN\tWORST\tWORST SERVICE")
	for _, law := range r.Laws {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", law.Name, text.FixedPercent(law.MeanRefused, 3), text.FixedPercent(law.WorstRefused, 3), law.WorstService)
	}
	return w.Flush()
}
