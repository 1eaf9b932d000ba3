package chart

import (
	_ "embed" // for CSS
	"fmt"
	"html"
	"html/template"
	"math"
	"slices"
	"strings"
)

// CSS lays out charts and defines their colours.
//
//go:embed chart.css
var CSS string

// Color is one of the palette's.
type Color string

// The palette.
const (
	Gray   Color = "gray"
	Blue   Color = "blue"
	Green  Color = "green"
	Orange Color = "orange"
	Red    Color = "red"
	Purple Color = "purple"
	Teal   Color = "teal"
	Ink    Color = "ink" // the colour of text
)

// Style is how a series is drawn.
type Style int

// The styles.
const (
	Line Style = iota
	Dashed
	Area
)

// Series has one value for each of its chart's times. One that is not finite is a gap.
type Series struct {
	Name   string
	Color  Color
	Style  Style
	Values []float64
}

// Band is a named state, with the stretches of time that it held. Each band is a row under the plot.
type Band struct {
	Name  string
	Color Color
	Spans [][2]float64
}

// Chart is series over time, from zero up, or bands, or both.
type Chart struct {
	Title string
	// Times are in seconds, ascending.
	Times  []float64
	Series []Series
	Bands  []Band
	// Top, when positive, is the most that the axis must show. Higher values are drawn at the top edge.
	Top float64
	// Compact is smaller, with no room for the names of bands.
	Compact bool
	// FormatValue defaults to text.Short, and FormatTime to text.Elapsed.
	FormatValue, FormatTime func(float64) string
}

// CutsOff reports whether a value is above the axis, and so drawn at its top edge.
func (c *Chart) CutsOff(value float64) bool {
	if c.Top <= 0 {
		return false
	}
	step, steps := valueAxis(c.Top)
	return value > float64(steps)*step
}

type size struct {
	class         string
	width, height int
}

// HTML is a figure with the title, a legend, and a drawing for wide screens and another for narrow ones.
func (c *Chart) HTML() template.HTML {
	var b strings.Builder
	title := html.EscapeString(c.Title)
	fmt.Fprintf(&b, `<figure class="chart"><figcaption><b>%s</b>`, title)
	for _, s := range c.Series {
		fmt.Fprintf(&b, `<span><i class="style%d %s"></i>%s</span>`,
			s.Style, html.EscapeString(string(s.Color)), html.EscapeString(s.Name))
	}
	b.WriteString("</figcaption>")
	sizes := []size{{"wide", 1000, 220}, {"narrow", 440, 190}}
	if c.Compact {
		sizes = []size{{"wide", 1000, 140}, {"narrow", 400, 130}}
	}
	for _, size := range sizes {
		fmt.Fprintf(&b, `<div class="%s" role="img" aria-label="%s">%s</div>`, size.class, title, c.svg(size.width, size.height))
	}
	return template.HTML(b.String() + "</figure>")
}

// valueStep is a round step that reaches top in five steps or fewer.
func valueStep(top float64) float64 {
	unit := math.Pow(10, math.Floor(math.Log10(top/5)))
	steps := []float64{unit, 2 * unit, 2.5 * unit, 5 * unit}
	if i := slices.IndexFunc(steps, func(step float64) bool { return step*5 >= top }); i >= 0 {
		return steps[i]
	}
	return 10 * unit
}

// valueAxis gives the steps of an axis that reaches most.
func valueAxis(most float64) (step float64, steps int) {
	step = valueStep(min(most, 1e300))
	return step, int(math.Ceil(min(most/step, 5)))
}

// timeStep is a step that clocks use, and that cuts a span into no more than ticks parts.
func timeStep(span float64, ticks int) float64 {
	const minute, hour, day = 60, 3600, 86400
	for _, step := range []float64{1, 2, 5, 10, 15, 30, minute, 2 * minute, 5 * minute, 10 * minute, 15 * minute, 30 * minute,
		hour, 2 * hour, 3 * hour, 6 * hour, 12 * hour, day, 2 * day, 7 * day} {
		if span/step <= float64(ticks) {
			return step
		}
	}
	return math.Ceil(span/float64(ticks)/(7*day)) * 7 * day
}
