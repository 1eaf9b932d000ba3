package sim

// Result is what came of one run.
type Result struct {
	Scenario string `json:"scenario"`
	Seed     uint64 `json:"seed"`
	// Seconds is the time that was scored.
	Seconds float64 `json:"seconds"`

	Outcome
	// Endpoints has the Outcome of each, the main one first, when there are several. A second
	// counts against the whole if any of them was over an objective.
	Endpoints []Outcome `json:"endpoints,omitempty"`

	// Writes counts the settings that the controller published, and Reports those of the agents.
	Writes  int `json:"writes"`
	Reports int `json:"reports"`

	// Notes tell of what the simulator had to assume.
	Notes []string `json:"notes,omitempty"`
}

// Outcome is what came of an endpoint's requests, or of all of them.
type Outcome struct {
	// Endpoint is empty for the whole.
	Endpoint string `json:"endpoint,omitempty"`
	Counts
	// Unfinished counts the requests that were still in flight when the run ended.
	Unfinished int64 `json:"unfinished"`
	// P50 and P99 are of all answers, in seconds, with any wait in the limiter and none for a slow client.
	P50 float64 `json:"p50_seconds"`
	P99 float64 `json:"p99_seconds"`
	// ViolationSeconds is the time spent over an objective.
	ViolationSeconds int     `json:"violation_seconds"`
	Timeline         []Point `json:"timeline,omitempty"`
}

// Answered reports whether any request was answered. If none was, P50 and P99 are zero and mean nothing.
func (o *Outcome) Answered() bool { return o.P99 > 0 }

// Counts are of attempts, so a retry counts again.
type Counts struct {
	Offered  int64 `json:"offered"`
	Admitted int64 `json:"admitted"`
	Refused  int64 `json:"refused"`
	// Shadowed counts admissions that only shadow mode allowed.
	Shadowed int64 `json:"shadowed"`
	// Good counts answers, or jobs of a backlog, that met their deadline.
	Good int64 `json:"good"`
	// TimedOut counts answers that came after the client had given up.
	TimedOut int64 `json:"timed_out"`
	// Failed counts requests that found the service's own queue full.
	Failed int64 `json:"failed"`
}

// add adds a multiple of other counts.
func (c *Counts) add(other Counts, times int64) {
	c.Offered += times * other.Offered
	c.Admitted += times * other.Admitted
	c.Refused += times * other.Refused
	c.Shadowed += times * other.Shadowed
	c.Good += times * other.Good
	c.TimedOut += times * other.TimedOut
	c.Failed += times * other.Failed
}

// Share is a count as a fraction of what was offered. It stops at 1, which a count can pass
// when requests from before Scenario.ScoreFrom end after it.
func (c *Counts) Share(count int64) float64 { return min(1, float64(count)/float64(max(1, c.Offered))) }

// Lost is the share of a reference run's goodput, normally Clairvoyant's, that r did not achieve.
// It is never negative.
func (r *Result) Lost(reference *Result) float64 {
	if r.Good >= reference.Good {
		return 0
	}
	return 1 - float64(r.Good)/float64(reference.Good)
}

// Point is a stretch of the timeline. Rates are a second and, like the levels, are means over it.
type Point struct {
	// At is when the stretch starts and Seconds is its length: 1, or a power of two in a long run.
	At      float64 `json:"at"`
	Seconds float64 `json:"seconds"`

	Offered  float64 `json:"offered"`
	Admitted float64 `json:"admitted"`
	Goodput  float64 `json:"goodput"`
	// PeakOffered is the most in any one of its seconds.
	PeakOffered float64 `json:"peak_offered"`
	// Capacity is the most that the service could finish of one endpoint alone. It is zero for several together.
	Capacity float64 `json:"capacity"`
	// Limit is the law's rate and InFlightCap the sum of its caps. Each is zero if it has none.
	Limit       float64 `json:"limit"`
	InFlightCap float64 `json:"in_flight_cap"`
	InFlight    float64 `json:"in_flight"`
	// Budget is the guard's latency budget, in seconds.
	Budget float64 `json:"budget_seconds"`
	// P99 is the true one, in seconds, not what Prometheus shows. It is zero if nothing was answered.
	P99     float64 `json:"p99_seconds"`
	CPU     float64 `json:"cpu"`
	Backlog float64 `json:"backlog"`
	// Over is the fraction of the stretch that was over an objective.
	Over float64 `json:"over"`
	// Reason and Signal are those of the controller's latest decision that changed a limit
	// in the stretch or, if none did, of its last.
	Reason string `json:"reason,omitempty"`
	Signal string `json:"signal,omitempty"`
	// Guard is the state of the first instance's guard at the same moment, and GuardReason why its cap was where it was.
	Guard       string `json:"guard,omitempty"`
	GuardReason string `json:"guard_reason,omitempty"`
}
