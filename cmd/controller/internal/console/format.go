package console

import (
	"html/template"
	"time"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/builtin"
	"github.com/flyball/flyball/internal/text"
	"github.com/flyball/flyball/policy"
)

func formats() template.FuncMap {
	return template.FuncMap{
		"reading": reading, "over": over, "seconds": text.Latency, "percent": text.RoughPercent, "guardBadge": guardBadge,
		"latency": func(d policy.Duration) string { return reading(builtin.P99, time.Duration(d).Seconds()) },
		"clock":   func(t time.Time) string { return t.UTC().Format(time.TimeOnly) },
		"date":    func(t time.Time) string { return t.UTC().Format("Jan 2 15:04:05") },
		"until":   func(t time.Time) string { return text.Elapsed(max(0, time.Until(t).Round(time.Second).Seconds())) },
		"grace":   policy.Duration(adaptive.Grace).String,
	}
}
