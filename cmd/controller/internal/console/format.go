package console

import (
	"fmt"
	"html/template"
	"time"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/chart"
	"github.com/flyball/flyball/policy"
)

func formats() template.FuncMap {
	return template.FuncMap{
		"rate": rate, "reading": reading, "over": over, "seconds": chart.Seconds, "percent": percent, "guardBadge": guardBadge,
		"latency": func(d policy.Duration) string { return reading(policy.SignalP99, time.Duration(d).Seconds()) },
		"clock":   func(t time.Time) string { return t.UTC().Format(time.TimeOnly) },
		"date":    func(t time.Time) string { return t.UTC().Format("Jan 2 15:04:05") },
		"until":   func(t time.Time) string { return chart.Elapsed(max(0, time.Until(t).Round(time.Second).Seconds())) },
		"grace":   policy.Duration(adaptive.Grace).String,
	}
}

// rate writes a slow rate as people state it: 10/m, not 0.167/s.
func rate(perSecond float64) string {
	switch {
	case perSecond == 0 || perSecond >= 1:
		return chart.Number(perSecond) + "/s"
	case perSecond*60 >= 1:
		return chart.Number(perSecond*60) + "/m"
	}
	return chart.Number(perSecond*3600) + "/h"
}

func percent(fraction float64) string {
	if fraction > 0 && fraction < 0.01 {
		return "<1%"
	}
	return fmt.Sprintf("%.0f%%", 100*fraction)
}
