package console

import (
	"math"
	"slices"
	"time"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/cmd/controller/internal/loop"
	"github.com/flyball/flyball/internal/chart"
	"github.com/flyball/flyball/internal/text"
)

func (s span) chart(title string, series ...chart.Series) *chart.Chart {
	return &chart.Chart{Title: title, Times: s.times(), Zone: time.UTC, Series: series, Compact: true}
}

func (h *history) loadChart(s span, u unit) *chart.Chart {
	return s.chart("Load"+u.suffix,
		chart.Series{Name: "offered", Color: chart.Gray, Style: chart.Area, Values: u.scale(s.of(&h.offered))},
		chart.Series{Name: "admitted", Color: chart.Blue, Values: u.scale(s.of(&h.admitted))})
}

func (h *history) limitChart(s span, u unit) *chart.Chart {
	c, limit := h.loadChart(s, u), u.scale(s.of(&h.limit))
	most := highest(c.Series[0].Values)
	if slices.ContainsFunc(limit, func(v float64) bool { return !math.IsNaN(v) }) {
		c.Series = append(c.Series, chart.Series{Name: "limit", Color: chart.Orange, Style: chart.Dashed, Values: limit})
	}
	// A limit far above the load would flatten it.
	const farAbove = 10
	if most > 0 && highest(limit) > farAbove*most {
		c.Top, c.Series[2].Name = 2*most, "limit (at the top edge when higher)"
	}
	return c
}

func (h *history) signalChart(s span, signal loop.SignalStatus) *chart.Chart {
	tracks := h.signals[signal.Name]
	c := s.chart(signal.Name,
		chart.Series{Name: "reading", Color: chart.Teal, Values: s.of(&tracks.reading)},
		chart.Series{Name: "target", Color: chart.Red, Style: chart.Dashed, Values: s.of(&tracks.target)})
	c.Top = 1.1 * max(highest(c.Series[0].Values), highest(c.Series[1].Values))
	c.FormatValue = func(v float64) string { return reading(signal.Name, v) }
	return c
}

// reading keeps large values short enough for an axis.
func reading(signal string, value float64) string {
	if value >= 10_000 {
		return text.Short(value)
	}
	return adaptive.Format(signal, value)
}

// highest skips gaps.
func highest(values []float64) (most float64) {
	for _, v := range values {
		if v > most {
			most = v
		}
	}
	return most
}
