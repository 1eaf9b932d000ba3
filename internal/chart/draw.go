package chart

import (
	"fmt"
	"html"
	"image"
	"math"
	"strings"
)

// Lengths are in the drawing's own pixels.
const (
	right, above, below = 14, 10, 24 // margins
	// The left margin holds a value, or the name of a band.
	valueMargin, bandMargin = 58, 82
	bandHeight              = 18
	// letterWidth is generous, since the font is the page's.
	letterWidth = 8
)

// drawing is a chart being written as SVG.
type drawing struct {
	*Chart
	out                 strings.Builder
	left, width, height int     // of the plot
	start, span         float64 // of the time axis
	top                 float64 // of the value axis
}

// svg draws the chart without its title and legend. The plot has the given height; bands and labels add to it.
func (c *Chart) svg(width, height int) string {
	if len(c.Series) == 0 {
		height = 0
	}
	floor := above + height + len(c.Bands)*bandHeight
	d := c.newDrawing(width, floor+below)
	d.left = bandMargin
	if c.Compact {
		d.left = valueMargin
	}
	d.width, d.height = width-d.left-right, height
	d.plot(floor)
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
	return d.out.String() + "</svg>"
}

func (c *Chart) sparkSVG() string {
	const width, height = 160, 30
	d := c.newDrawing(width, above+height+1)
	d.width, d.height, d.top = width, height, d.highest()
	d.plot(above + height)
	for _, s := range c.Series {
		d.series(s)
	}
	return d.out.String() + "</svg>"
}

func (c *Chart) newDrawing(width, height int) *drawing {
	d := &drawing{Chart: c, span: 1}
	if n := len(c.Times); n > 0 {
		d.start, d.span = c.Times[0], max(c.Times[n-1]-c.Times[0], 1)
	}
	fmt.Fprintf(&d.out, `<svg viewBox="0 0 %d %d" fill="currentColor" font-size="13.3" aria-hidden="true">`, width, height)
	return d
}

// plot marks where the times run, for Script.
func (d *drawing) plot(floor int) {
	fmt.Fprintf(&d.out, `<rect class="plot" x="%d" y="%d" width="%d" height="%d" fill="none"/>`, d.left, above, d.width, floor-above)
}

func (d *drawing) x(t float64) int {
	return d.left + int(math.Round(min(max((t-d.start)/d.span, 0), 1)*float64(d.width)))
}

func (d *drawing) y(value float64) int {
	return above + d.height - int(math.Round(min(max(value/d.top, 0), 1)*float64(d.height)))
}

// label writes text whose middle or end, as anchor says, is at x.
func (d *drawing) label(label string, x, y int, anchor string) {
	fmt.Fprintf(&d.out, `<text x="%d" y="%d" text-anchor="%s" class="label">%s</text>`, x, y, anchor, html.EscapeString(label))
}

func (d *drawing) gridLine(x1, y1, x2, y2 int) {
	fmt.Fprintf(&d.out, `<path d="M%d,%d %d,%d" stroke="currentColor" class="grid"/>`, x1, y1, x2, y2)
}

func (d *drawing) timeAxis(floor int) {
	ticks := max(d.width, 0)/110 + 2
	step := timeStep(d.span, ticks)
	for i := range ticks + 1 {
		if t := d.firstTick(d.start, step) + float64(i)*step; t <= d.start+d.span {
			d.gridLine(d.x(t), above, d.x(t), floor+3)
			label := d.tick(t, step)
			rightmost := d.left + d.width + right - len(label)*letterWidth/2 // or the edge would cut it off
			d.label(label, min(d.x(t), rightmost), floor+18, "middle")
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
	step, steps := valueAxis(d.highest())
	d.top = float64(steps) * step
	for i := range steps + 1 {
		v := float64(i) * step
		d.gridLine(d.left, d.y(v), d.left+d.width, d.y(v))
		d.label(d.value(v), d.left-8, d.y(v)+4, "end")
	}
}

// series draws each stretch between gaps.
func (d *drawing) series(s Series) {
	var points []image.Point
	for i, v := range s.Values[:min(len(s.Values), len(d.Times))] {
		if finite(v) {
			points = append(points, image.Pt(d.x(d.Times[i]), d.y(v)))
		} else {
			d.stretch(s, points)
			points = nil
		}
	}
	d.stretch(s, points)
}

func (d *drawing) stretch(s Series, points []image.Point) {
	if len(points) == 1 && len(d.Times) == 1 { // the only time takes the whole axis
		points = append(points, image.Pt(d.left+d.width, points[0].Y))
	}
	switch {
	case len(points) == 0:
	case len(points) == 1:
		fmt.Fprintf(&d.out, `<circle cx="%d" cy="%d" r="2" class="%s"/>`, points[0].X, points[0].Y, html.EscapeString(string(s.Color)))
	case s.Style == Area:
		d.path(s, append(points, image.Pt(points[len(points)-1].X, d.y(0)), image.Pt(points[0].X, d.y(0))))
	default:
		d.path(s, points)
	}
}

func (d *drawing) path(s Series, points []image.Point) {
	d.out.WriteString(`<path d="M`)
	for _, p := range points {
		fmt.Fprintf(&d.out, " %d,%d", p.X, p.Y)
	}
	fmt.Fprintf(&d.out, `" class="%s"/>`, s.class())
}

func (d *drawing) band(b Band, y int) {
	d.label(b.Name, d.left-8, y+13, "end")
	for _, span := range b.Spans {
		from := d.x(span[0])
		fmt.Fprintf(&d.out, `<rect x="%d" y="%d" width="%d" height="%d" class="%s"/>`,
			from, y+3, max(d.x(span[1])-from, 2), bandHeight-6, html.EscapeString(string(b.Color)))
	}
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }
