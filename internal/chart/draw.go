package chart

import (
	"math"
	"slices"
	"strings"

	"github.com/go-analyze/charts"
)

const (
	left, right, above, below = 82, 14, 10, 24
	bandHeight                = 18
	fontSize                  = 10
)

// drawing is a chart being painted.
type drawing struct {
	*Chart
	painter       *charts.Painter
	width, height int // of the plot
	start, span   float64
	top           float64
	colors        []Color
}

// SVG draws the chart without its title and legend. The plot has the given height; bands and labels add to it.
func (c *Chart) SVG(width, height int) (string, error) {
	if len(c.Series) == 0 {
		height = 0
	}
	d := &drawing{Chart: c, width: width - left - right, height: height, span: 1}
	if n := len(c.Times); n > 0 {
		d.start, d.span = c.Times[0], max(c.Times[n-1]-c.Times[0], 1)
	}
	floor := above + height + len(c.Bands)*bandHeight
	d.painter = charts.NewPainter(charts.PainterOptions{OutputFormat: charts.ChartOutputSVG, Width: width, Height: floor + below})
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
	svg, err := d.painter.Bytes()
	var swaps []string
	for _, color := range d.colors {
		swaps = append(swaps, ":"+d.paint(color).String(), ":var(--chart-"+string(color)+")")
	}
	return strings.NewReplacer(swaps...).Replace(string(svg)), err
}

// paint gives a stand-in for a colour, since the painter knows nothing of CSS variables.
func (d *drawing) paint(color Color) charts.Color {
	i := slices.Index(d.colors, color)
	if i < 0 {
		i, d.colors = len(d.colors), append(d.colors, color)
	}
	return charts.ColorRGB(1, 2, uint8(i))
}

func (d *drawing) x(t float64) int {
	return left + int(math.Round(min(max((t-d.start)/d.span, 0), 1)*float64(d.width)))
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

func (d *drawing) valueAxis() {
	format, most := d.FormatValue, 0.0
	if format == nil {
		format = Number
	}
	for _, s := range d.Series {
		for _, v := range s.Values {
			if finite(v) {
				most = max(most, v)
			}
		}
	}
	if d.Top > 0 {
		most = d.Top
	}
	if most < 1e-12 {
		most = 1
	}
	step := valueStep(min(most, 1e300))
	steps := int(math.Ceil(min(most/step, 5)))
	d.top = float64(steps) * step
	for i := range steps + 1 {
		v := float64(i) * step
		d.painter.LineStroke([]charts.Point{{X: left, Y: d.y(v)}, {X: left + d.width, Y: d.y(v)}}, d.paint(grid), 1)
		d.text(format(v), left-8, d.y(v)+4, 1)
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
		d.painter.FillArea(slices.Concat(points, corners), d.paint(s.Color+"-area"))
	default:
		d.painter.LineStroke(points, color, 1.6)
	}
}

func (d *drawing) band(b Band, y int) {
	d.text(b.Name, left-8, y+13, 1)
	for _, span := range b.Spans {
		from := d.x(span[0])
		d.painter.FilledRect(from, y+3, max(d.x(span[1]), from+2), y+bandHeight-3, d.paint(b.Color), d.paint(b.Color), 0)
	}
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }
