package report

import (
	_ "embed" // for the page
	"html/template"
	"io"
	"math"
	"slices"

	"github.com/flyball/flyball/internal/chart"
	"github.com/flyball/flyball/internal/reason"
	"github.com/flyball/flyball/internal/text"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/sim"
)

//go:embed page.html
var page string

// WriteHTML writes a page that needs nothing else.
func (r *Report) WriteHTML(w io.Writer) error {
	t, err := template.New("report").Funcs(template.FuncMap{
		"css":           func() template.CSS { return template.CSS(chart.CSS) },
		"compared":      (*Report).compared,
		"charts":        Run.charts,
		"describeTrace": DescribeTrace,
	}).Parse(page)
	if err != nil {
		return err
	}
	return t.Execute(w, r)
}

type measure func(*sim.Point) float64

func (r Run) series(name string, color chart.Color, style chart.Style, of measure) chart.Series {
	s := chart.Series{Name: name, Color: color, Style: style}
	for i := range r.Timeline {
		s.Values = append(s.Values, of(&r.Timeline[i]))
	}
	return s
}

func (r Run) times() []float64 {
	return r.series("", "", 0, func(p *sim.Point) float64 { return p.At }).Values
}

// orGap is for the fields of a Point that are zero when they have no value.
func orGap(x float64) float64 {
	if x == 0 {
		return math.NaN()
	}
	return x
}

func (r Run) load() []chart.Series {
	return []chart.Series{
		r.series("offered", chart.Gray, chart.Area, func(p *sim.Point) float64 { return p.Offered }),
		r.series("capacity", chart.Ink, chart.Dashed, func(p *sim.Point) float64 { return p.Capacity }),
	}
}

// compared has the charts with a line for each run.
func (r *Report) compared() []*chart.Chart {
	first, o := r.Runs[0], r.Objectives[0]
	overlay := func(title string, format func(float64) string, target float64, of measure) *chart.Chart {
		c := &chart.Chart{Title: title, Times: first.times(), FormatValue: format}
		for i, run := range r.Runs {
			colors := []chart.Color{chart.Red, chart.Blue, chart.Orange, chart.Green, chart.Purple, chart.Teal}
			c.Series = append(c.Series, run.series(run.Name, colors[i%len(colors)], chart.Line, of))
		}
		if target > 0 {
			c.Series = append(c.Series, first.series("target", chart.Ink, chart.Dashed, func(*sim.Point) float64 { return target }))
			c.Top = 2.5 * target
		}
		return c
	}
	goodput := overlay("Goodput, requests a second", text.Short, 0, func(p *sim.Point) float64 { return p.Goodput })
	goodput.Series = append(first.load(), goodput.Series...)
	goodput.Top = first.loadTop(false)
	all := []*chart.Chart{goodput, overlay("p99 latency", text.Latency, o.P99.Seconds(), func(p *sim.Point) float64 { return orGap(p.P99) })}
	if o.CPU > 0 {
		cpu := overlay("CPU", text.Percent, o.CPU, func(p *sim.Point) float64 { return p.CPU })
		cpu.Top, all = 1, append(all, cpu)
	}
	if o.Backlog > 0 {
		all = append(all, overlay("Backlog, jobs", text.Short, o.Backlog, func(p *sim.Point) float64 { return p.Backlog }))
	}
	return markCutOff(all...)
}

// loadTop is the height of a chart of load. A capacity or a limit far above anything reached would flatten the rest.
func (r Run) loadTop(withLimit bool) float64 {
	var reached, bound float64
	for _, p := range r.Timeline {
		reached, bound = max(reached, p.Offered, p.Goodput), max(bound, p.Capacity)
		if withLimit {
			bound = max(bound, min(p.Limit, 2*p.Capacity))
		}
	}
	return max(reached, min(bound, 5*reached))
}

// markCutOff names the series that go past a chart's top, where they would otherwise be read as level with it.
func markCutOff(charts ...*chart.Chart) []*chart.Chart {
	for _, c := range charts {
		for i, s := range c.Series {
			if slices.ContainsFunc(s.Values, c.CutsOff) {
				c.Series[i].Name += " (cut off)"
			}
		}
	}
	return charts
}

// charts show what one run's limiter did, and why.
func (r Run) charts() []*chart.Chart {
	rates := &chart.Chart{Title: "Requests a second", Times: r.times(), Series: append(r.load(),
		r.series("admitted", chart.Blue, chart.Line, func(p *sim.Point) float64 { return p.Admitted }),
		r.series("rate limit", chart.Orange, chart.Line, func(p *sim.Point) float64 { return orGap(p.Limit) }))}
	flight := &chart.Chart{Title: "Requests in flight", Times: r.times(), Series: []chart.Series{
		r.series("in flight", chart.Blue, chart.Area, func(p *sim.Point) float64 { return p.InFlight }),
		r.series("cap", chart.Purple, chart.Line, func(p *sim.Point) float64 { return orGap(p.InFlightCap) })}}
	rates.Top = r.loadTop(true)
	for _, p := range r.Timeline {
		flight.Top = max(flight.Top, p.InFlight, min(p.InFlightCap, 5*p.InFlight))
	}
	rates.Series, flight.Series = slices.DeleteFunc(rates.Series, allGaps), slices.DeleteFunc(flight.Series, allGaps)
	all := []*chart.Chart{rates, {Title: "The controller's reasons", Times: r.times(), Bands: r.reasons()}, flight}
	if states := r.guardStates(); len(states) > 0 {
		all = append(all, &chart.Chart{Title: "The guard's state, in the first instance", Times: r.times(), Bands: states})
	}
	return markCutOff(all...)
}

// allGaps finds a limit or a cap that never applied.
func allGaps(s chart.Series) bool {
	return !slices.ContainsFunc(s.Values, func(x float64) bool { return !math.IsNaN(x) })
}

func (r Run) reasons() (bands []chart.Band) {
	for _, why := range reason.All() {
		bands = append(bands, chart.Band{Name: string(why), Color: colorOf(why)})
	}
	return r.fill(bands, func(p *sim.Point) string { return p.Reason })
}

func (r Run) guardStates() []chart.Band {
	return r.fill([]chart.Band{
		{Name: limiter.GuardCalm.String(), Color: chart.Green},
		{Name: limiter.GuardOverloaded.String(), Color: chart.Purple},
		{Name: limiter.GuardProbing.String(), Color: chart.Orange},
		{Name: limiter.GuardObserving.String(), Color: chart.Gray},
	}, func(p *sim.Point) string { return p.Guard })
}

// fill gives each band the times at which the timeline bears its name, and drops those that it never does.
func (r Run) fill(bands []chart.Band, name func(*sim.Point) string) (filled []chart.Band) {
	for _, b := range bands {
		for _, p := range r.Timeline {
			switch n := len(b.Spans); {
			case name(&p) != b.Name:
			case n > 0 && b.Spans[n-1][1] == p.At:
				b.Spans[n-1][1] += p.Seconds
			default:
				b.Spans = append(b.Spans, [2]float64{p.At, p.At + p.Seconds})
			}
		}
		if len(b.Spans) > 0 {
			filled = append(filled, b)
		}
	}
	return filled
}

func colorOf(why reason.Reason) chart.Color {
	switch why {
	case reason.Raise, reason.Lift:
		return chart.Green
	case reason.Cut, reason.AtMin:
		return chart.Red
	case reason.Trim, reason.Guarding:
		return chart.Purple
	case reason.NoData, reason.Easing, reason.NotLoad:
		return chart.Orange
	case reason.AtTarget, reason.AtMax:
		return chart.Blue
	}
	return chart.Gray
}
