package sim

import (
	"cmp"
	"time"

	"github.com/flyball/flyball/policy"
)

// Scenario is a service, the load on it and the objectives that it should keep.
// Run does not change it, so several runs may share one. Package scenario reads the parts that have
// field tags straight from its files.
type Scenario struct {
	Name        string
	Description string

	// Load is random (Poisson) arrivals, one phase after another. Set it or Arrivals.
	Load []Phase
	// Arrivals opens a stream of arrivals from its start. Run calls it once, with the run's seed,
	// and closes the Source if it is an io.Closer.
	Arrivals func(seed uint64) (Source, error)

	Service Service
	// Endpoints are served beside the main one, which the other fields describe.
	Endpoints []Endpoint
	// Changes alter the service as the run goes on. They must be in order of time.
	Changes []Change
	Clients Clients
	Metrics Metrics

	// Policy holds the objectives that every law is scored on, and is what Flyball runs by default.
	Policy policy.Policy
	// Deadline is how soon an answer must come to count as goodput. It defaults to the policy's
	// p99 objective, then to the client timeout; with neither, every answer counts.
	Deadline time.Duration
	// Gateway puts the limiter where it sees requests arrive and does not see them finish.
	Gateway bool
	// Ends, when set, has the Gateway report them to Flyball. No other Law hears of them.
	Ends *Ends
	// ScoreFrom leaves the seconds before it out of a Result's totals. The timeline keeps them.
	ScoreFrom time.Duration
}

// Phase is a stretch of load.
type Phase struct {
	For time.Duration
	// Rate is requests a second, over all instances.
	Rate float64
	// Ramp moves in a straight line from the rate of the phase before (or zero) to Rate.
	Ramp bool
}

// Source is a stream of arrivals.
type Source interface {
	// Next returns io.EOF after the last arrival. One earlier than the one before is taken as simultaneous.
	Next() (Arrival, error)
}

// Arrival is one request from a client.
type Arrival struct {
	// At is the time since the start of the run.
	At time.Duration
	// Work, when positive, is the request's service time, in place of one drawn from Service.Work.
	// Service.Work should still describe the whole, since capacity is worked out from it.
	Work time.Duration
	// Cost is charged against the rate. Zero means 1.
	Cost float64
	Key  string
	// Prompt and Output, when positive, are its tokens in a Model, in place of ones that are drawn.
	Prompt, Output int
}

// Service is a set of like instances. A request waits for a worker, does its work, gives the
// worker up, calls the dependency, is answered, and leaves a job in the backlog.
type Service struct {
	// Instances defaults to 1. Each has a limiter of its own.
	Instances int
	// Skew, when set, has a weight for each instance: its share of the arrivals.
	Skew []float64
	// Workers is the size of each instance's first-in, first-out pool. With Cores, zero means no pool.
	Workers int
	// Cores, when positive, makes the work CPU time, shared evenly among the requests that are running.
	// Without it, an instance's CPU use is the fraction of its workers that are busy.
	Cores float64
	// Collapse is the overhead of sharing cores: with n requests running, n > Cores,
	// throughput is divided by 1 + Collapse x (n/Cores - 1), and by ten at most.
	Collapse float64
	// RunQueue, when set, has requests take turns on whole Cores, with no Workers and no Collapse.
	RunQueue *RunQueue
	// Model, when set, takes the place of every other field but Instances and Skew.
	Model *Model
	// Work is the mix of service times.
	Work []Work
	// Each instance stops for Pause about every PauseEvery, as for garbage collection.
	Pause, PauseEvery time.Duration

	Dependency Dependency
	Backlog    Backlog
}

// Work is one kind of request.
type Work struct {
	Mean time.Duration `json:"mean" strict:"required,positive"`
	// Share is its weight in the mix. Zero means 1.
	Share float64 `json:"share" strict:"positive"`
	// Spread is the standard deviation over the mean, of a log-normal distribution. Zero is constant.
	Spread float64 `json:"spread"`
	// Exponential replaces the log-normal distribution, and Spread with it.
	Exponential bool `json:"exponential"`
}

// Dependency is something that all instances call. The zero value is none.
type Dependency struct {
	// Latency is the mean time of a call, and Spread is as in Work.
	Latency time.Duration `json:"latency" strict:"required"`
	Spread  float64       `json:"spread"`
	// Slots is how many calls it serves at once; the rest queue. Zero means that it never congests.
	Slots int `json:"slots" strict:"positive"`
}

// Backlog is a queue of jobs, one for each answer. The zero value is none.
type Backlog struct {
	// Drain is the jobs a second that the consumers finish.
	Drain float64
	// Deadline is how soon after its request a job must finish to count as goodput.
	Deadline time.Duration
}

// Change alters the service from a time on. Zero fields stay as they were.
type Change struct {
	At time.Duration `json:"at" strict:"required"`
	// Endpoint names the endpoint that it alters. The default is the main one.
	Endpoint string `json:"endpoint"`
	// Mode is an edit of the endpoint's policy. Only Flyball has modes.
	Mode policy.Mode `json:"mode" strict:"lower"`

	Workers int     `json:"workers" strict:"positive"`
	Cores   float64 `json:"cores" strict:"positive"`
	// Speed is how fast work is done, where 1 is the speed at the start.
	Speed             float64       `json:"speed" strict:"positive"`
	Work              []Work        `json:"work"`
	DependencyLatency time.Duration `json:"dependency_latency" strict:"positive"`
	DependencySlots   int           `json:"dependency_slots" strict:"positive"`
	Drain             float64
	// Cache and Batch are those of a Model.
	Cache int `json:"cache" strict:"positive"`
	Batch int `json:"batch" strict:"positive"`
}

// Clients says how callers behave.
type Clients struct {
	// Timeout is when a client gives up; the service still does the work. Zero is never.
	Timeout time.Duration
	// Retries is how many more times a client tries after a refusal, a failure or a timeout.
	Retries int
	// Backoff is the mean wait before the first retry. It doubles with each one.
	Backoff time.Duration
	Slow    SlowClients
}

// Metrics is the path from the instances to the controller.
type Metrics struct {
	// ScrapeInterval defaults to 15s. Each instance is scraped at its own phase.
	ScrapeInterval time.Duration
	// Outages are when Prometheus neither scrapes nor answers.
	Outages []Outage
	// Signals says what each of a policy's own signals measures, since PromQL cannot be run here:
	// "p99", "cpu", "queue" or "backlog". A signal that is left out measures the backlog.
	Signals map[string]string
}

// Interval is ScrapeInterval or, if that is zero, the 15s of Prometheus's example configuration.
func (m *Metrics) Interval() time.Duration { return cmp.Or(m.ScrapeInterval, 15*time.Second) }

// signalBacklog is the number of jobs waiting. The other things that a signal can measure are the built-in signals.
const signalBacklog = "backlog"

// Outage is a stretch of time without Prometheus.
type Outage struct {
	At  time.Duration `json:"at" strict:"required"`
	For time.Duration `json:"for" strict:"required,positive"`
}
