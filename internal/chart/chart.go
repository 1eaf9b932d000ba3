package chart

import (
	"cmp"
	"html"
	"math"
	"slices"
	"time"

	"github.com/flyball/flyball/internal/text"
)

const minute, hour, day = 60, 3600, 86400 // seconds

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
type Style string

// The styles. Lines that may lie on one another need different ones.
const (
	Line    Style = "line"
	Dashed  Style = "line dashed"
	Dotted  Style = "line dotted"
	Long    Style = "line long"
	DashDot Style = "line dashdot"
	Area    Style = "area"
)

// Series has one value for each of its chart's times. One that is not finite is a gap.
type Series struct {
	Name   string
	Color  Color
	Style  Style
	Values []float64
}

func (s Series) class() string {
	return html.EscapeString(string(s.Color) + " " + string(cmp.Or(s.Style, Line)))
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
	// Times are in seconds, ascending and evenly spaced. With a Zone they are Unix times, shown by its clock.
	Times  []float64
	Zone   *time.Location
	Series []Series
	Bands  []Band
	// Top, when positive, is the most that the axis must show. Higher values are drawn at the top edge.
	Top float64
	// Compact is smaller, with no room for the names of bands.
	Compact bool
	// FormatValue defaults to text.Short.
	FormatValue func(float64) string
}

// CutsOff reports whether a value is above the axis, and so drawn at its top edge.
func (c *Chart) CutsOff(value float64) bool {
	if c.Top <= 0 {
		return false
	}
	step, steps := valueAxis(c.Top)
	return value > float64(steps)*step
}

func (c *Chart) value(v float64) string {
	if c.FormatValue == nil {
		return text.Short(v)
	}
	return c.FormatValue(v)
}

func (c *Chart) clock(t float64) time.Time { return time.Unix(int64(t), 0).In(c.Zone) }

// moment writes a time in full.
func (c *Chart) moment(t float64) string {
	if c.Zone == nil {
		return text.Elapsed(t)
	}
	return c.clock(t).Format("Jan 2 15:04:05")
}

// tick writes a time as briefly as an axis with this step allows.
func (c *Chart) tick(t, step float64) string {
	if c.Zone == nil {
		return text.Elapsed(t)
	}
	switch at := c.clock(t); {
	case step < minute:
		return at.Format(time.TimeOnly)
	case step >= day || at.Hour()+at.Minute() == 0:
		return at.Format("Jan 2")
	default:
		return at.Format("15:04")
	}
}

// firstTick is the first round time from start on.
func (c *Chart) firstTick(start, step float64) float64 {
	offset := 0
	if c.Zone != nil {
		_, offset = c.clock(start).Zone()
	}
	return math.Ceil((start+float64(offset))/step)*step - float64(offset)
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
	for _, step := range []float64{1, 2, 5, 10, 15, 30, minute, 2 * minute, 5 * minute, 10 * minute, 15 * minute, 30 * minute,
		hour, 2 * hour, 3 * hour, 6 * hour, 12 * hour, day, 2 * day, 7 * day} {
		if span/step <= float64(ticks) {
			return step
		}
	}
	return math.Ceil(span/float64(ticks)/(7*day)) * 7 * day
}
