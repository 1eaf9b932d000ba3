package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/internal/text"
	"github.com/flyball/flyball/sim"
	"github.com/flyball/flyball/sim/scenario"
	"github.com/flyball/flyball/sim/trace"
)

// Report is several runs of one scenario. It is also the JSON output.
type Report struct {
	Version     int    `json:"version"`
	Scenario    string `json:"scenario"`
	Description string `json:"description,omitempty"`
	Seed        uint64 `json:"seed"`
	// Setup describes the service and the scoring, and Notes what had to be assumed.
	Setup []string       `json:"setup"`
	Notes []string       `json:"notes,omitempty"`
	Trace *trace.Summary `json:"trace,omitempty"`
	// Runs starts with the run without a limit.
	Runs []Run `json:"runs"`

	// Objectives has those of each endpoint.
	Objectives []sim.Objectives `json:"-"`
}

// Run is one way of limiting.
type Run struct {
	Name string `json:"name"`
	*sim.Result
	// LostGoodput is against a clairvoyant limiter, when one was run.
	LostGoodput *float64           `json:"lost_goodput,omitempty"`
	Assertions  []scenario.Verdict `json:"assertions,omitempty"`

	// LimitUnits says, for each endpoint, what its limit counts. That is empty for all its requests a second.
	LimitUnits []string `json:"-"`
}

// Failed counts the assertions that did not hold.
func (r *Report) Failed() (n int) {
	for _, run := range r.Runs {
		for _, v := range run.Assertions {
			if !v.Passed {
				n++
			}
		}
	}
	return n
}

// Endpoints has a Report on each endpoint alone, named after it, when there are several.
func (r *Report) Endpoints() (parts []*Report) {
	for i, outcome := range r.Runs[0].Endpoints {
		part := &Report{Scenario: outcome.Endpoint, Trace: r.Trace, Objectives: r.Objectives[i : i+1]}
		for _, run := range r.Runs {
			part.Runs = append(part.Runs, Run{Name: run.Name, Result: &sim.Result{Outcome: run.Endpoints[i]}, LimitUnits: run.LimitUnits[i : i+1]})
		}
		parts = append(parts, part)
	}
	return parts
}

// Table has a row for each figure and a column for each run.
func (r *Report) Table() [][]string {
	var rows [][]string
	row := func(name string, cell func(Run) string) {
		cells, wanted := []string{name}, false
		for _, run := range r.Runs {
			text := cell(run)
			wanted = wanted || text != ""
			cells = append(cells, cmp.Or(text, "0"))
		}
		if wanted {
			rows = append(rows, cells)
		}
	}
	row("", func(run Run) string { return run.Name })
	row("Offered", func(run Run) string { return text.Whole(run.Offered) })
	row("Admitted", func(run Run) string { return run.share(run.Admitted) })
	row("Refused", func(run Run) string { return run.share(run.Refused) })
	row("Would be refused", func(run Run) string { return run.shareIfAny(run.Shadowed) })
	row("Goodput", func(run Run) string { return run.share(run.Good) })
	row("Timed out", func(run Run) string { return run.shareIfAny(run.TimedOut) })
	row("Failed", func(run Run) string { return run.shareIfAny(run.Failed) })
	if slices.ContainsFunc(r.Runs, Run.cutShort) {
		row("Unfinished", func(run Run) string { return run.shareIfAny(run.Unfinished) })
	}
	row("Lost goodput", func(run Run) string {
		if run.LostGoodput == nil {
			return ""
		}
		return text.FixedPercent(*run.LostGoodput, 1)
	})
	row("p50", func(run Run) string { return run.latency(run.P50) })
	row("p99", func(run Run) string { return run.latency(run.P99) })
	if slices.ContainsFunc(r.Objectives, func(o sim.Objectives) bool { return o != sim.Objectives{} }) {
		row("Over an objective", func(run Run) string { return text.Elapsed(float64(run.ViolationSeconds)) })
	}
	return rows
}

// cutShort is set if enough requests were in flight at the end to be missed from the other figures.
func (r Run) cutShort() bool { return r.Share(r.Unfinished) >= 0.01 }

func (r Run) latency(seconds float64) string {
	if !r.Answered() {
		return "No answers"
	}
	return text.Latency(seconds)
}

func (r Run) share(n int64) string {
	return fmt.Sprintf("%s (%s)", text.Whole(n), text.FixedPercent(r.Share(n), 1))
}

func (r Run) shareIfAny(n int64) string {
	if n == 0 {
		return ""
	}
	return r.share(n)
}

// WriteText writes the report for a terminal.
func (r *Report) WriteText(w io.Writer) error {
	lines := [][]string{{strings.TrimSuffix(r.Scenario+": "+r.Description, ": ")}, {r.Outcome()}, nil}
	for _, line := range r.Setup {
		lines = append(lines, []string{line})
	}
	lines = append(append(append(lines, nil), r.Table()...), nil)
	for _, part := range r.Endpoints() {
		table := part.Table()
		table[0][0] = "Endpoint " + part.Scenario
		lines = append(append(lines, table...), nil)
	}
	for _, note := range r.Notes {
		lines = append(lines, []string{"Note: " + note})
	}
	for _, run := range r.Runs {
		for _, v := range run.Assertions {
			word := "FAIL"
			if v.Passed {
				word = "ok"
			}
			lines = append(lines, []string{word, run.Name, strings.TrimSpace(v.Endpoint+" "+v.Assertion) + ": " + v.Bound, "got " + v.Got})
		}
	}
	if lines[len(lines)-1] == nil {
		lines = lines[:len(lines)-1]
	}
	return WriteRows(w, lines)
}

// WriteRows writes cells in aligned columns. Control characters in them become spaces.
func WriteRows(w io.Writer, rows [][]string) error {
	out := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	for _, cells := range rows {
		for i, cell := range cells {
			if i > 0 {
				fmt.Fprint(out, "\t")
			}
			fmt.Fprint(out, cli.Plain(cell))
		}
		fmt.Fprintln(out)
	}
	return out.Flush()
}
