package report

import (
	"math"
	"slices"

	"github.com/flyball/flyball/internal/chart"
	"github.com/flyball/flyball/internal/text"
	"github.com/flyball/flyball/sim"
)

type measure func(*sim.Point) float64

func offered(p *sim.Point) float64 { return p.Offered }
func goodput(p *sim.Point) float64 { return p.Goodput }
func p99(p *sim.Point) float64     { return orGap(p.P99) }

// orGap is for the fields of a Point that are zero when they have no value.
func orGap(x float64) float64 {
	if x == 0 {
		return math.NaN()
	}
	return x
}

func (r Run) values(of measure) (values []float64) {
	for i := range r.Timeline {
		values = append(values, of(&r.Timeline[i]))
	}
	return values
}

func (r Run) series(name string, color chart.Color, style chart.Style, of measure) chart.Series {
	return chart.Series{Name: name, Color: color, Style: style, Values: r.values(of)}
}

func (r Run) capacity() chart.Series {
	return r.series("capacity", chart.Ink, chart.Dashed, func(p *sim.Point) float64 { return p.Capacity })
}

func (r Run) busiest() chart.Series {
	return r.series("busiest second", chart.Gray, chart.Line, func(p *sim.Point) float64 { return p.PeakOffered })
}

// lines has one for each run. Runs often agree, so that colour alone would show only the last.
func (r *Report) lines(of measure) (all []chart.Series) {
	colors := [...]chart.Color{chart.Red, chart.Blue, chart.Orange, chart.Green, chart.Purple, chart.Teal}
	styles := [len(colors)]chart.Style{chart.Line, chart.Line, chart.Long, chart.Dotted, chart.DashDot, chart.Dashed}
	for i, run := range r.Runs {
		all = append(all, run.series(run.Name, colors[i%len(colors)], styles[i%len(styles)], of))
	}
	return all
}

// against charts lines and their target, if there is one.
func (r *Report) against(title string, format func(float64) string, target float64, lines ...chart.Series) *chart.Chart {
	c := r.newChart(title, lines...)
	c.FormatValue = format
	if target > 0 {
		c.Series = append(c.Series, r.Runs[0].series("target", chart.Ink, chart.Dashed, func(*sim.Point) float64 { return target }))
		c.Top = 2.5 * target
	}
	return c
}

// withBounds charts means and what bounds them. A bound far above anything reached would flatten the rest, and is cut off.
func (r *Report) withBounds(title string, series []chart.Series, bounds ...chart.Series) *chart.Chart {
	const farAbove = 5
	c := r.newChart(r.meanOf(title), slices.DeleteFunc(slices.Concat(series, bounds), allGaps)...)
	c.Top = max(highest(series), min(highest(bounds), farAbove*highest(series)))
	return c
}

// highest skips gaps.
func highest(all []chart.Series) (most float64) {
	for _, s := range all {
		for _, v := range s.Values {
			if v > most {
				most = v
			}
		}
	}
	return most
}

// allGaps finds a limit or a cap that never applied.
func allGaps(s chart.Series) bool {
	return !slices.ContainsFunc(s.Values, func(x float64) bool { return !math.IsNaN(x) })
}

// compared has the charts with a line for each run.
func (r *Report) compared() (all []*chart.Chart) {
	first, o := r.Runs[0], r.Objectives[0]
	load := first.series("offered", chart.Gray, chart.Area, offered)
	loads, served := []chart.Series{load}, append([]chart.Series{load}, r.lines(goodput)...)
	retried := slices.ContainsFunc(r.Runs, func(run Run) bool { return !slices.Equal(run.values(offered), load.Values) })
	if retried { // so no one line is what was offered
		loads, served = r.lines(offered), r.lines(goodput)
	}
	if r.step() > 1 {
		peak := first.busiest()
		if retried {
			peak.Name += " with " + first.Name
		}
		loads = append([]chart.Series{peak}, loads...)
	}
	if len(loads) > 1 {
		all = append(all, r.withBounds("Offered, requests a second", loads, first.capacity()))
	}
	all = append(all, r.withBounds("Goodput, requests a second", served, first.capacity()),
		r.against("p99 latency", text.Latency, o.P99.Seconds(), r.lines(p99)...))
	if o.CPU > 0 {
		cpu := r.against("CPU", text.Percent, o.CPU, r.lines(func(p *sim.Point) float64 { return p.CPU })...)
		cpu.Top, all = 1, append(all, cpu)
	}
	if o.Backlog > 0 {
		all = append(all, r.against("Backlog, jobs", text.Short, o.Backlog, r.lines(func(p *sim.Point) float64 { return p.Backlog })...))
	}
	for _, c := range all {
		markCutOff(c)
	}
	return all
}

// markCutOff names the series that go past a chart's top, where they would otherwise be read as level with it.
func markCutOff(c *chart.Chart) {
	for i, s := range c.Series {
		if slices.ContainsFunc(s.Values, c.CutsOff) {
			c.Series[i].Name += " (cut off)"
		}
	}
}

// figure is a chart, and the terms in it that need explaining.
type figure struct {
	*chart.Chart
	Terms []term
}

// details show what one run's limiter did, and why.
func (r *Report) details(run Run) (all []figure) {
	add := func(c *chart.Chart, terms ...term) {
		if len(c.Series)+len(c.Bands) > 0 {
			markCutOff(c)
			all = append(all, figure{c, terms})
		}
	}
	rates := []chart.Series{
		run.series("offered", chart.Gray, chart.Area, offered),
		run.series("admitted", chart.Blue, chart.Line, func(p *sim.Point) float64 { return p.Admitted }),
		run.series("goodput", chart.Green, chart.Dotted, goodput),
	}
	limit := run.series("rate limit", chart.Orange, chart.Long, func(p *sim.Point) float64 { return orGap(p.Limit) })
	if unit := run.LimitUnits[0]; unit == "" {
		add(r.withBounds("Requests a second", rates, run.capacity(), limit))
	} else {
		add(r.withBounds("Requests a second", rates, run.capacity()))
		add(r.withBounds("Rate limit, "+unit, []chart.Series{limit}))
	}
	if len(r.Runs) > 2 { // among several, its line is hard to follow
		add(r.against("p99 latency", text.Latency, r.Objectives[0].P99.Seconds(), run.series("p99", chart.Blue, chart.Line, p99)))
	}
	reasons, used := r.states("The controller's reasons", run, reasonTerms(), func(p *sim.Point) string { return p.Reason })
	add(reasons, used...)
	add(r.withBounds("Requests in flight",
		[]chart.Series{run.series("in flight", chart.Blue, chart.Area, func(p *sim.Point) float64 { return p.InFlight })},
		run.series("cap", chart.Purple, chart.Line, func(p *sim.Point) float64 { return orGap(p.InFlightCap) })))
	guard, used := r.states("The guard's state, in the first instance", run, guardTerms(), func(p *sim.Point) string { return p.Guard })
	add(guard, used...)
	return all
}

// states charts the times at which a run bears each term's name, and gives the terms that it ever does.
func (r *Report) states(title string, run Run, terms []term, name func(*sim.Point) string) (c *chart.Chart, used []term) {
	c = r.newChart(title)
	for _, t := range terms {
		b := chart.Band{Name: t.Name, Color: t.Color}
		for _, p := range run.Timeline {
			from, to := r.clock(p.At), r.clock(p.At+p.Seconds)
			switch n := len(b.Spans); {
			case name(&p) != b.Name:
			case n > 0 && b.Spans[n-1][1] == from:
				b.Spans[n-1][1] = to
			default:
				b.Spans = append(b.Spans, [2]float64{from, to})
			}
		}
		if len(b.Spans) > 0 {
			c.Bands, used = append(c.Bands, b), append(used, t)
		}
	}
	return c, used
}
