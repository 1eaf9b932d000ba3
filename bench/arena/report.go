package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// tolerableLag is how far the load may fall behind its schedule before a row says so. It is a
// tenth of the tightest target.
const tolerableLag = 20 * time.Millisecond

// report is all that the arena measured. Shares are fractions of 1.
type report struct {
	Services   []serviceResult    `json:"services,omitempty"`
	Overloads  []overloadResult   `json:"overloads,omitempty"`
	Healthy    []healthyResult    `json:"healthy,omitempty"`
	Neighbours []neighboursResult `json:"neighbours,omitempty"`
	Gateways   []gatewayResult    `json:"gateways,omitempty"`
}

type serviceResult struct {
	Service  string  `json:"service"`
	Proxied  bool    `json:"proxied"`
	Target   float64 `json:"target_seconds"`
	Capacity float64 `json:"capacity_per_second"`
	Refusal  float64 `json:"refusal_seconds"`
	// RefusalShare is the share of the service's cores that refusing one capacity's worth takes.
	RefusalShare float64 `json:"refusal_share"`
}

func (r *report) writeMarkdown(w io.Writer) {
	r.writeSummaries(w)
	table(w, r.Services, []string{"Service", "Target", "Capacity", "One refusal", "CPU spent refusing at 5x"}, func(s serviceResult) []string {
		share := percent(4 * s.RefusalShare)
		if s.Proxied {
			share = "the proxy's"
		}
		return []string{s.Service, millis(s.Target), fmt.Sprintf("%.0f/s", s.Capacity), fmt.Sprintf("%.0f µs", s.Refusal*1e6), share}
	})
	table(w, r.Overloads, []string{
		"Service", "Load", "Contender", "Goodput", "Simulated", "From 2 s in", "p99 from 2 s in", "Served after the fall", "Refused in calm",
	}, overloadResult.cells)
	table(w, r.Healthy, []string{"Healthy service", "Requests", "Refused", "p99"}, func(h healthyResult) []string {
		return []string{h.Service + lagNote(h.Lag), fmt.Sprint(h.Requests), fmt.Sprintf("%.2f%%", 100*h.Refused), millis(h.P99)}
	})
	r.writeNeighbours(w)
	table(w, r.Gateways, []string{"Service", "Behind", "Ends lost", "Goodput at 3x", "p99", "After capacity halves", "p99", "Refused in calm"}, gatewayResult.cells)
}

func (r *report) writeSummaries(w io.Writer) {
	table(w, r.summaries(), []string{"Contender", "Overloads", "Collapsed", "Mean goodput lost", "From 2 s in"}, func(s summary) []string {
		runs := float64(s.runs)
		return []string{s.contender, fmt.Sprint(s.runs), fmt.Sprint(s.collapses), percent(s.lost / runs), percent(s.settledLost / runs)}
	})
}

func (r *report) writeNeighbours(w io.Writer) {
	table(w, r.Neighbours, []string{"Slow endpoint flooded", "Quick goodput", "From 2 s in", "Slow goodput", "From 2 s in"}, func(n neighboursResult) []string {
		name := "flyball alone"
		if n.Controller {
			name = "with a controller"
		}
		return []string{name + lagNote(n.Lag), percent(n.Quick), percent(n.SettledQuick), percent(n.Slow), percent(n.SettledSlow)}
	})
}

func (o overloadResult) cells() []string {
	p99, recovered := millis(o.SettledP99), percent(o.Recovered)
	if o.Collapsed {
		p99, recovered = "≥ "+p99, "collapsed"
	}
	return []string{
		o.Service, fmt.Sprintf("%gx", o.Load), o.Contender + lagNote(o.Lag),
		percent(o.Goodput), o.simulated(), percent(o.SettledGoodput), p99, recovered, percent(o.RefusedInCalm),
	}
}

func (o overloadResult) simulated() string {
	if o.Simulated == nil {
		return ""
	}
	return percent(*o.Simulated)
}

// summary adds up a contender's overloads.
type summary struct {
	contender         string
	runs, collapses   int
	lost, settledLost float64
}

func (r *report) summaries() (all []summary) {
	for _, contender := range allContenders() {
		s := summary{contender: contender}
		for _, o := range r.Overloads {
			if o.Contender != contender {
				continue
			}
			s.runs++
			// Goodput over capacity is an error of measurement, which must not pay for a loss elsewhere.
			s.lost += max(0, 1-o.Goodput)
			s.settledLost += max(0, 1-o.SettledGoodput)
			if o.Collapsed {
				s.collapses++
			}
		}
		all = append(all, s)
	}
	return slices.DeleteFunc(all, func(s summary) bool { return s.runs == 0 })
}

// table writes nothing if there are no rows.
func table[Row any](w io.Writer, rows []Row, header []string, cells func(Row) []string) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintf(w, "| %s |\n|---|%s\n", strings.Join(header, " | "), strings.Repeat("--:|", len(header)-1))
	for _, row := range rows {
		fmt.Fprintf(w, "| %s |\n", strings.Join(cells(row), " | "))
	}
	fmt.Fprintln(w)
}

func percent(share float64) string  { return fmt.Sprintf("%.1f%%", 100*share) }
func millis(seconds float64) string { return fmt.Sprintf("%.0f ms", 1000*seconds) }

func lagNote(seconds float64) string {
	if seconds <= tolerableLag.Seconds() {
		return ""
	}
	return " (load " + millis(seconds) + " behind)"
}
