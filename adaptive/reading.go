package adaptive

import (
	"fmt"
	"math"
	"time"

	"github.com/flyball/flyball/internal/builtin"
	"github.com/flyball/flyball/internal/text"
)

// Reading is the latest value of a signal.
type Reading struct {
	Value float64
	// Age is how old the newest sample behind Value is. It is not the age of the query.
	Age time.Duration
	// Window is the span that Value averages over, ending Age ago. It is zero for a gauge.
	Window time.Duration
	// Interval is the time between samples (the scrape interval), or zero if that is unknown.
	Interval time.Duration
	// Missing, when not empty, says why there is no value.
	Missing string
}

// Fault says why the reading cannot be acted on, or is empty.
func (r Reading) Fault() string {
	switch {
	case r.Missing != "":
		return r.Missing
	case math.IsNaN(r.Value) || math.IsInf(r.Value, 0):
		return "not a finite number"
	case r.Interval > 0 && r.Age > max(3*r.Interval, 10*time.Second), r.Interval == 0 && r.Age > Grace:
		return fmt.Sprintf("stale: %v old", r.Age.Round(time.Second))
	}
	return ""
}

// Values gives the value of each reading that can be acted on.
func Values(readings map[string]Reading) map[string]float64 {
	values := make(map[string]float64, len(readings))
	for name, r := range readings {
		if r.Fault() == "" {
			values[name] = r.Value
		}
	}
	return values
}

// Format writes a signal's value in its own unit.
func Format(signal string, value float64) string {
	switch known, _ := builtin.Find(signal); known.Unit {
	case "s":
		return text.Latency(value)
	case "%":
		return text.Percent(value)
	}
	return text.Number(value)
}
