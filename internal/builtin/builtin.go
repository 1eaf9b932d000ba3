package builtin

import "time"

// The names of the built-in signals.
const (
	P99        = "p99"
	FirstToken = "first_token"
	CPU        = "cpu"
	Queue      = "queue"
)

// Signal says how one built-in signal is read.
type Signal struct {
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
}

// All lists the built-in signals.
func All() []Signal {
	return []Signal{
		{Name: P99, Metric: "flyball_request_duration_seconds", Quantile: 0.99, Unit: "s"},
		{Name: FirstToken, Metric: "flyball_first_token_seconds", Quantile: 0.99, Unit: "s"},
		{Name: CPU, Metric: "flyball_cpu_busy_seconds_total", Unit: "%"},
		{Name: Queue, Metric: "flyball_queue_length", Gauge: true},
	}
}

// Find reports false if no built-in signal has the name.
func Find(name string) (Signal, bool) {
	for _, s := range All() {
		if s.Name == name {
			return s, true
		}
	}
	return Signal{}, false
}

// Window is the span that a reading of the signal averages over. It is zero for a gauge.
func (s Signal) Window(scrapeInterval time.Duration) time.Duration {
	if s.Gauge {
		return 0
	}
	return RateWindow(scrapeInterval)
}

// RateWindow is how long an agent's samples count towards the built-in signals. It always holds two
// samples, and is no longer because all of it is lag that the control loop must wait out.
func RateWindow(scrapeInterval time.Duration) time.Duration {
	return max(scrapeInterval*5/2, 3*time.Second)
}
