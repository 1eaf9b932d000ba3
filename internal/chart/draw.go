package chart

import (
	"html"
	"html/template"
	"math"
	"slices"
	"strings"

	"github.com/go-analyze/charts"
)

const (
	right, above, below = 14, 10, 24
	// The left margin holds a value, or the name of a band.
	valueMargin, bandMargin = 58, 82
	bandHeight              = 18
	fontSize                = 10
)

// drawing is a chart being painted.
type drawing struct {
	*Chart
	painter             *charts.Painter
	left, width, height int // of the plot
	start, span         float64
	top                 float64
	colors              []Color
}

// SVG draws the chart without its title and legend. The plot has the given height; bands and labels add to it.
func (c *Chart) SVG(width, height int) (string, error) {
	if len(c.Series) == 0 {
		height = 0
	}
	floor := above + height + len(c.Bands)*bandHeight
	d := c.newDrawing(width, floor+below)
	if d.left = bandMargin; c.Compact {
		d.left = valueMargin
	}
	d.width, d.height = width-d.left-right, height
	d.timeAxis(floor)
	if height > 0 {
		d.valueAxis()
	}
	for _, s := range c.Series {
		d.series(s)
	}
	for i, b := range c.Bands {
		d.band(b, above+height+i*bandHeight)
	}
	return d.finish()
}

// Sparkline draws the series alone, small enough for a row of a table.
func (c *Chart) Sparkline() (template.HTML, error) {
	const width, height = 160, 30
	d := c.newDrawing(width, above+height+1)
	d.width, d.height, d.top = width, height, d.highest()
	for _, s := range c.Series {
		d.series(s)
	}
	svg, err := d.finish()
	return template.HTML(`<div class="chart spark" aria-hidden="true">` + svg + "</div>"), err
}

func (c *Chart) newDrawing(width, height int) *drawing {
	d := &drawing{Chart: c, span: 1}
	if n := len(c.Times); n > 0 {
		d.start, d.span = c.Times[0], max(c.Times[n-1]-c.Times[0], 1)
	}
	d.painter = charts.NewPainter(charts.PainterOptions{OutputFormat: charts.ChartOutputSVG, Width: width, Height: height})
	return d
}

// finish replaces the painter's style attributes, which a strict Content-Security-Policy would block.
func (d *drawing) finish() (string, error) {
	svg, err := d.painter.Bytes()
	var out strings.Builder
	for part := range strings.SplitAfterSeq(string(svg), ">") {
		text, tag, _ := strings.Cut(part, "<")
		before, rest, styled := strings.Cut(tag, ` style="`)
		if style, after, _ := strings.Cut(rest, `"`); styled {
			part = text + "<" + before + d.attributes(style) + after
		}
		out.WriteString(part)
	}
	return out.String(), err
}

// attributes says what a style does, with the element's one colour as a class.
func (d *drawing) attributes(style string) string {
	var attributes, class string
	for declaration := range strings.SplitSeq(style, ";") {
		name, value, _ := strings.Cut(declaration, ":")
		if i := slices.IndexFunc(d.colors, func(c Color) bool { return d.paint(c).String() == value }); i >= 0 {
			class, value = html.EscapeString(string(d.colors[i])), "currentColor"
		}
		if value != "" && name != "font-family" {
			attributes += " " + name + `="` + value + `"`
		}
	}
	return attributes + ` class="` + class + `"`
}

// paint gives a stand-in for a colour, since the painter knows nothing of CSS.
func (d *drawing) paint(color Color) charts.Color {
	i := slices.Index(d.colors, color)
	if i < 0 {
		i, d.colors = len(d.colors), append(d.colors, color)
	}
	return charts.ColorRGB(1, 2, uint8(i))
}

func (d *drawing) x(t float64) int {
	return d.left + int(math.Round(min(max((t-d.start)/d.span, 0), 1)*float64(d.width)))
}

func (d *drawing) y(value float64) int {
	return above + d.height - int(math.Round(min(max(value/d.top, 0), 1)*float64(d.height)))
}

// text is placed so that x is at the given fraction of its width.
func (d *drawing) text(text string, x, y int, anchor float64) {
	font := charts.FontStyle{FontSize: fontSize, FontColor: d.paint(label)}
	width := d.painter.MeasureText(text, 0, font).Width() * 9 / 8 // the page's font may be wider than the painter's
	d.painter.Text(text, min(x-int(anchor*float64(width)), d.painter.Width()-width-2), y, 0, font)
}

func (d *drawing) timeAxis(floor int) {
	format := d.FormatTime
	if format == nil {
		format = Elapsed
	}
	ticks := max(d.width, 0)/110 + 2
	step := timeStep(d.span, ticks)
	for i := range ticks + 1 {
		if t := (math.Ceil(d.start/step) + float64(i)) * step; t <= d.start+d.span {
			d.painter.LineStroke([]charts.Point{{X: d.x(t), Y: above}, {X: d.x(t), Y: floor + 3}}, d.paint(grid), 1)
			d.text(format(t), d.x(t), floor+18, 0.5)
		}
	}
}

// highest is the most that the plot must show.
func (d *drawing) highest() float64 {
	if d.Top > 0 {
		return d.Top
	}
	most := 0.0
	for _, s := range d.Series {
		for _, v := range s.Values {
			if finite(v) {
				most = max(most, v)
			}
		}
	}
	if most < 1e-12 {
		return 1
	}
	return most
}

func (d *drawing) valueAxis() {
	format, most := d.FormatValue, d.highest()
	if format == nil {
		format = Number
	}
	step, steps := valueAxis(most)
	d.top = float64(steps) * step
	for i := range steps + 1 {
		v := float64(i) * step
		d.painter.LineStroke([]charts.Point{{X: d.left, Y: d.y(v)}, {X: d.left + d.width, Y: d.y(v)}}, d.paint(grid), 1)
		d.text(format(v), d.left-8, d.y(v)+4, 1)
	}
}

func (d *drawing) series(s Series) {
	var points []charts.Point
	for i, v := range s.Values[:min(len(s.Values), len(d.Times))] {
		if finite(v) {
			points = append(points, charts.Point{X: d.x(d.Times[i]), Y: d.y(v)})
		} else {
			d.stroke(s, points)
			points = nil
		}
	}
	d.stroke(s, points)
}

func (d *drawing) stroke(s Series, points []charts.Point) {
	switch color := d.paint(s.Color); {
	case len(points) == 0:
	case len(points) == 1:
		d.painter.Dots(points, color, color, 1, 1)
	case s.Style == Dashed:
		d.painter.DashedLineStroke(points, color, 1.5, []float64{6, 4})
	case s.Style == Area:
		corners := []charts.Point{{X: points[len(points)-1].X, Y: d.y(0)}, {X: points[0].X, Y: d.y(0)}}
		d.painter.FillArea(slices.Concat(points, corners), d.paint(s.Color+" area"))
	default:
		d.painter.LineStroke(points, color, 1.6)
	}
}

func (d *drawing) band(b Band, y int) {
	d.text(b.Name, d.left-8, y+13, 1)
	for _, span := range b.Spans {
		from := d.x(span[0])
		d.painter.FilledRect(from, y+3, max(d.x(span[1]), from+2), y+bandHeight-3, d.paint(b.Color), d.paint(b.Color), 0)
	}
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }
