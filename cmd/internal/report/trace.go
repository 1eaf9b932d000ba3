package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/flyball/flyball/internal/text"
	"github.com/flyball/flyball/sim/trace"
)

// DescribeTrace gives a name and a value for each thing known of a trace.
func DescribeTrace(s *trace.Summary) [][]string {
	var rows [][]string
	add := func(wanted bool, name, format string, args ...any) {
		if wanted {
			rows = append(rows, []string{name, fmt.Sprintf(format, args...)})
		}
	}
	at := func(t time.Time) string {
		if s.Relative {
			return text.Elapsed(float64(t.UnixNano()) / 1e9)
		}
		return t.Format("2006-01-02 15:04:05 Z07:00")
	}
	add(true, "Trace", "%s", s.Name)
	add(true, "Requests", "%s", text.Whole(s.Requests))
	add(true, "Span", "%s, from %s to %s", text.Elapsed(s.SpanSeconds), at(s.Start), at(s.End))
	add(true, "Mean", "%.6g/s", s.MeanRate)
	add(true, "Peak", "%.6g/s at %s", s.PeakRate, at(s.PeakAt))
	add(s.PeakMinute > 0, "Busiest minute", "%s", text.Whole(s.PeakMinute))
	add(s.Cost > 0, "Total cost", "%s", text.Whole(s.Cost))
	if f := s.Fit; f != nil {
		add(true, "Latency", "%s at its quietest, with a p99 of %s; %s requests were timed", text.Latency(f.Mean), text.Latency(f.P99), text.Whole(f.Timed))
		add(f.Capacity > 0, "Capacity", "%s/s, finished while a queue stood", text.Short(f.Capacity))
		add(f.Capacity == 0, "Capacity", "not shown; it carried %s/s", text.Short(f.Carried))
	}
	add(s.Scale != 1 || s.Speed != 1, "Scaled", "rate x%g, speed x%g", s.Scale, s.Speed)
	add(true, "Read as", "%s, %s", s.Format, meaning(s))
	var columns []string
	for _, role := range slices.Sorted(maps.Keys(s.Columns)) {
		columns = append(columns, fmt.Sprintf("%s=%q", role, s.Columns[role]))
	}
	add(true, "Columns", "%s", strings.Join(columns, " "))
	add(true, "Times", "%s", s.Times)
	add(true, "Rows", "%s used, %s out of order", text.Whole(s.Rows), text.Whole(s.OutOfOrderRows))
	add(len(s.Where) > 0, "Only rows with", "%s (%s others)", strings.Join(s.Where, " and "), text.Whole(s.FilteredRows))
	add(s.MissingSteps > 0, "Gaps", "%s steps have no row, and are replayed as idle", text.Whole(s.MissingSteps))
	add(s.CounterResets > 0, "Counter resets", "%d", s.CounterResets)
	add(s.BadRows > 0, "Bad rows", "%s left out", text.Whole(s.BadRows))
	for _, bad := range s.Bad {
		add(true, "", "%s", bad)
	}
	for _, note := range s.Notes {
		add(true, "Note", "%s", note)
	}
	return rows
}

func meaning(s *trace.Summary) string {
	step := text.Elapsed(s.StepSeconds)
	switch s.Kind {
	case "requests":
		return "a row for each request"
	case "count":
		return "a count for each " + step
	case "rate":
		return fmt.Sprintf("a rate per %s, every %s", text.Elapsed(s.RateUnitSeconds), step)
	}
	return "a running total, about every " + step
}
