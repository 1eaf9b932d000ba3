package report

import (
	_ "embed" // for the page
	"html/template"
	"io"

	"github.com/flyball/flyball/internal/chart"
	"github.com/flyball/flyball/internal/text"
)

//go:embed page.html
var page string

// WriteHTML writes a page that needs nothing else.
func (r *Report) WriteHTML(w io.Writer) error {
	t, err := template.New("report").Funcs(template.FuncMap{
		"css":           func() template.CSS { return template.CSS(chart.CSS) },
		"script":        func() template.JS { return template.JS(chart.Script) },
		"scriptDigest":  func() string { return chart.Digest(chart.Script) },
		"compared":      (*Report).compared,
		"details":       (*Report).details,
		"axis":          (*Report).describeAxis,
		"rowMeaning":    rowMeaning,
		"describeTrace": DescribeTrace,
	}).Parse(page)
	if err != nil {
		return err
	}
	return t.Execute(w, r)
}

// newChart puts a trace on its own clock, so that a chart can be matched to the log.
func (r *Report) newChart(title string, series ...chart.Series) *chart.Chart {
	c := &chart.Chart{Title: title, Series: series}
	for _, p := range r.Runs[0].Timeline {
		c.Times = append(c.Times, r.clock(p.At))
	}
	if r.Trace != nil && !r.Trace.Relative {
		c.Zone = r.Trace.Start.Location()
	}
	return c
}

// clock turns seconds into a run into a chart's time.
func (r *Report) clock(at float64) float64 {
	if r.Trace == nil {
		return at
	}
	return float64(r.Trace.Start.Unix()) + at*r.Trace.Speed
}

// step is the seconds of a run that each point covers.
func (r *Report) step() float64 { return r.Runs[0].Timeline[0].Seconds }

func (r *Report) describeAxis() string {
	if r.Trace == nil || r.Trace.Relative {
		return "Times are from the start."
	}
	return "Times are the trace's own, from " + r.Trace.Start.Format("2 Jan 2006 15:04:05 (UTC-07:00).")
}

// meanOf adds to a title how long each point is, where a mean could be taken for a peak.
func (r *Report) meanOf(title string) string {
	if r.step() == 1 {
		return title
	}
	return title + ", mean of each " + text.Elapsed(r.clock(r.step())-r.clock(0))
}
