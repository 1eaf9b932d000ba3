package policy

import "time"

// Signal is a number to be kept at or under its target.
type Signal struct {
	Name string `json:"name"`
	// Query is PromQL. It is empty for the built-in signals.
	Query  string  `json:"query,omitzero"`
	Target float64 `json:"target"`
}

// The names of the built-in signals.
const (
	SignalP99   = "p99"
	SignalCPU   = "cpu"
	SignalQueue = "queue"
)

// Builtin defines a signal that is read from the agents' own metrics. Prometheus queries, the
// scraper and the simulator all follow it, so a new one takes a field in Adapt and a row in Builtins.
type Builtin struct {
	Name string
	// Metric is what each agent exports, with the policy's name as a label. Unless one of the next
	// two fields is set it is a counter, and the signal is the mean of the agents' rates.
	Metric string
	// Gauge makes the signal the mean of the agents' latest values.
	Gauge bool
	// Quantile, when positive, makes the signal that quantile of all the agents' histograms together.
	Quantile float64
	// Unit is "s" for seconds, "%" for a fraction, or empty for a plain number.
	Unit string

	target func(*Adapt) float64 // zero if the policy does not watch it
}

// Builtins lists the built-in signals.
func Builtins() []Builtin {
	return []Builtin{
		{
			Name: SignalP99, Metric: "flyball_request_duration_seconds", Quantile: 0.99, Unit: "s",
			target: func(a *Adapt) float64 { return time.Duration(a.P99).Seconds() },
		},
		{Name: SignalCPU, Metric: "flyball_cpu_busy_seconds_total", Unit: "%", target: func(a *Adapt) float64 { return a.CPU }},
		{Name: SignalQueue, Metric: "flyball_queue_length", Gauge: true, target: func(a *Adapt) float64 { return a.Queue }},
	}
}

// FindBuiltin reports false if no built-in signal has the name.
func FindBuiltin(name string) (Builtin, bool) {
	for _, b := range Builtins() {
		if b.Name == name {
			return b, true
		}
	}
	return Builtin{}, false
}

// Window is the span that a reading of the signal averages over. It is zero for a gauge.
func (b Builtin) Window(scrapeInterval time.Duration) time.Duration {
	if b.Gauge {
		return 0
	}
	return RateWindow(scrapeInterval)
}

// RateWindow is how long an agent's samples count towards the built-in signals. It always holds two
// samples, and is no longer because all of it is lag that the control loop must wait out.
func RateWindow(scrapeInterval time.Duration) time.Duration {
	return max(scrapeInterval*5/2, 3*time.Second)
}

// Signals lists every signal that the policy watches, the built-in ones first.
func (p *Policy) Signals() []Signal {
	if p.Adapt == nil {
		return nil
	}
	var all []Signal
	for _, b := range Builtins() {
		if target := b.target(p.Adapt); target > 0 {
			all = append(all, Signal{Name: b.Name, Target: target})
		}
	}
	return append(all, p.Adapt.Signals...)
}
