package suite

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"

	"github.com/flyball/flyball/internal/text"
	"github.com/flyball/flyball/sim"
)

// WriteTable writes a row for each scenario, and then one for each law.
func (r *Report) WriteTable(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "Lost goodput and seconds over an objective, as means of %d seeds.\n\n", r.Seeds)
	r.writeScenarios(w)
	if laws := slices.Concat(r.Laws, r.Ablations); len(laws) > 0 {
		fmt.Fprintln(w, "\nLAW\tLOST\tOVER\tLATENCY ONLY: LOST\tOVER")
		for _, law := range laws {
			fmt.Fprintf(w, "%s\t%s\t%s\n", law.Name, law.cells(), law.LatencyOnly.cells())
		}
	}
	if g := r.WorstGap; g != nil {
		fmt.Fprintf(w, "\nWorst gap: in %s, flyball's lost goodput less that of %s is %+.1f points.\n", g.Scenario, g.Rival, 100*g.LostGoodput)
	}
	return w.Flush()
}

// writeScenarios shows every law if there are few, and otherwise the first and the best rival.
func (r *Report) writeScenarios(w io.Writer) {
	const fit = 4 // laws across a terminal
	var columns []string
	for _, law := range slices.Concat(r.Laws, r.Ablations) {
		columns = append(columns, law.Name)
	}
	if len(columns) == 0 && len(r.Scenarios) > 0 { // only gateways
		columns = slices.Sorted(maps.Keys(r.Scenarios[0].Laws))
	} else if len(columns) > fit {
		columns = columns[:1]
	}
	gaps := slices.ContainsFunc(r.Scenarios, func(o Outcome) bool { return o.Gap != nil })
	fmt.Fprint(w, "SCENARIO\tSECONDS\tCLAIRVOYANT OVER")
	for _, name := range columns {
		fmt.Fprintf(w, "\t%s\tOVER", name)
	}
	if gaps {
		fmt.Fprint(w, "\tBEST RIVAL\tLOST\tOVER\tGAP")
	}
	fmt.Fprintln(w)
	for _, o := range r.Scenarios {
		fmt.Fprintf(w, "%s\t%.0f\t%.1f", o.label(), o.Seconds, o.ReferenceViolationSeconds)
		for _, name := range columns {
			fmt.Fprintf(w, "\t%s", o.cells(name))
		}
		if o.Gap != nil {
			fmt.Fprintf(w, "\t%s\t%s\t%+.1f", o.Gap.Rival, o.cells(o.Gap.Rival), 100*o.Gap.LostGoodput)
		}
		fmt.Fprintln(w)
	}
}

func (o *Outcome) label() string {
	switch {
	case o.Gateway:
		return o.Name + " (not in the means)"
	case !o.LatencyOnly:
		return o.Name + " (not latency only)"
	}
	return o.Name
}

func (o *Outcome) cells(law string) string {
	if score, ok := o.Laws[law]; ok {
		return score.cells()
	}
	return (*Score)(nil).cells()
}

func (s *Score) cells() string {
	if s == nil {
		return "-\t-"
	}
	return fmt.Sprintf("%s\t%.1f", text.FixedPercent(s.LostGoodput, 2), s.ViolationSeconds)
}

// WriteTimeline writes a row for each point of a run.
func WriteTimeline(out io.Writer, points []sim.Point) error {
	w := tabwriter.NewWriter(out, 0, 0, 1, ' ', tabwriter.AlignRight)
	fmt.Fprintln(w, "AT\tOFFERED\tADMITTED\tGOODPUT\tCAPACITY\tLIMIT\tCAP\tIN_FLIGHT\tBUDGET_MS\tP99_MS\tCPU\tBACKLOG\tOVER\t REASON")
	for _, p := range points {
		fmt.Fprintf(w, "%.0f\t%.1f\t%.1f\t%.1f\t%.1f\t%.1f\t%.1f\t%.1f\t%.0f\t%.0f\t%.2f\t%.0f\t%.2g\t %s %s\n",
			p.At, p.Offered, p.Admitted, p.Goodput, p.Capacity, p.Limit, p.InFlightCap, p.InFlight,
			1000*p.Budget, 1000*p.P99, p.CPU, p.Backlog, p.Over, p.Reason, p.Signal)
	}
	return w.Flush()
}
