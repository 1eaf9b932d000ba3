package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"runtime"
	"slices"
	"strings"
)

// caption says how a table was made.
func caption(args []string) string {
	command := "make arena"
	args = slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "-write=") })
	if len(args) > 0 {
		command += fmt.Sprintf(" ARGS=%q", strings.Join(args, " "))
	}
	return fmt.Sprintf("From one run of `%s`, with %s on %d cores.\n\n", command, runtime.Version(), runtime.NumCPU())
}

// pageTables is the short form of the report for docs/comparison.md, by marker. What was not measured is left out.
func (r *report) pageTables(caption string) map[string]string {
	written := func(caption string, write func(io.Writer)) string {
		var text strings.Builder
		write(&text)
		if text.Len() == 0 {
			return ""
		}
		return caption + text.String()
	}
	tables := map[string]string{
		"arena":      written(caption, r.writeGoodputs),
		"healthy":    written("", r.writeHealthy),
		"neighbours": written("", r.writeNeighbours),
		"gateways":   written(caption, r.writeGateways),
	}
	maps.DeleteFunc(tables, func(_, text string) bool { return text == "" })
	return tables
}

// writeGoodputs gives each overload one row, with every contender in it.
func (r *report) writeGoodputs(w io.Writer) {
	if len(r.Overloads) == 0 {
		return
	}
	r.writeSummaries(w)
	// An overload's results are in the order of allContenders, which starts with flyball.
	rows := slices.Collect(slices.Chunk(r.Overloads, len(allContenders())))
	header := append([]string{"Goodput", flyball, "Its p99 from 2 s in", "Simulated"}, allContenders()[1:]...)
	table(w, rows, header, func(row []overloadResult) []string {
		ours := row[0]
		cells := []string{fmt.Sprintf("%s %gx", ours.Service, ours.Load), percent(ours.Goodput) + lagNote(ours.Lag), millis(ours.SettledP99), ours.simulated()}
		for _, peer := range row[1:] {
			cells = append(cells, percent(peer.Goodput)+lagNote(peer.Lag))
		}
		return cells
	})

	var refusedInCalm float64
	recovered := 1.0
	for _, row := range rows {
		refusedInCalm, recovered = max(refusedInCalm, row[0].RefusedInCalm), min(recovered, row[0].Recovered)
	}
	fmt.Fprintf(w, "At worst, flyball refused %s before an overload, and served %s in time from 2 s after it.\n", percent(refusedInCalm), percent(recovered))
	embedded := slices.DeleteFunc(slices.Clone(r.Services), func(s serviceResult) bool { return s.Proxied })
	worst := slices.MaxFunc(embedded, func(a, b serviceResult) int { return cmp.Compare(a.RefusalShare, b.RefusalShare) })
	fmt.Fprintf(w, "Refusing at 5x takes up to %s of an embedded service's CPU: on %s, at %.0f µs each.\n", percent(4*worst.RefusalShare), worst.Service, worst.Refusal*1e6)
	fmt.Fprintf(w, "The simulator is within 5 points of flyball in %d overloads, and of no limiter in %d.\n", r.predicted(flyball), r.predicted(unlimited))
}

// predicted counts a contender's overloads whose simulated goodput was within five points.
func (r *report) predicted(contender string) (near int) {
	for _, o := range r.Overloads {
		if o.Contender == contender && o.Simulated != nil && math.Abs(*o.Simulated-o.Goodput) <= 0.05 {
			near++
		}
	}
	return near
}

func (r *report) writeHealthy(w io.Writer) {
	if len(r.Healthy) == 0 {
		return
	}
	harmed := slices.DeleteFunc(slices.Clone(r.Healthy), func(h healthyResult) bool { return h.Refused == 0 })
	fmt.Fprintf(w, "At %.0f%% of capacity, flyball refused nothing on %d of %d services.", 100*healthyLoad, len(r.Healthy)-len(harmed), len(r.Healthy))
	for _, h := range harmed {
		fmt.Fprintf(w, " On %s it refused %.0f of %d requests.", h.Service, h.Refused*float64(h.Requests), h.Requests)
	}
}

func (r *report) writeGateways(w io.Writer) {
	table(w, r.Gateways, []string{"Service, behind", "Goodput at 3x", "After capacity halves"}, func(g gatewayResult) []string {
		name := g.Service + ", " + cmp.Or(g.Gateway, "the proxy")
		if g.EndsLost > 0 {
			name += fmt.Sprintf(", %g%% of ends lost", 100*g.EndsLost)
		}
		return []string{name + lagNote(g.Lag), percent(g.Goodput), percent(g.HalvedGoodput)}
	})
}
