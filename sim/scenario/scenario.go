// Package scenario reads scenario files: a service, its load, a policy, and what a run must achieve.
// docs/simulator.md describes each field.
package scenario

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/flyball/flyball/internal/strictyaml"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/sim"
)

// Version is that of the file format.
const Version = 1

// File is a scenario file. Load may be empty, for a trace to supply, and so may Policy.
type File struct {
	sim.Scenario
	Assert Assertions
}

// Load reads the scenario file at path.
func Load(path string) (*File, error) {
	data, err := strictyaml.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse reads a scenario. Errors call it name, which also names a scenario that does not name itself.
func Parse(name string, data []byte) (*File, error) {
	var d document
	if err := strictyaml.Decode(name, data, &d); err != nil {
		return nil, err
	}
	f := &File{Scenario: d.scenario(), Assert: d.Assert}
	f.Name = cmp.Or(f.Name, strings.TrimSuffix(filepath.Base(name), filepath.Ext(name)))
	check := f.Scenario
	if len(check.Load) == 0 {
		check.Load = []sim.Phase{{For: time.Second}}
	}
	if err := check.Validate(); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return f, nil
}

type document struct {
	Version     int             `json:"version" strict:"required"`
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Service     service         `json:"service" strict:"required"`
	Load        []phase         `json:"load"`
	Events      []event         `json:"events"`
	Clients     clients         `json:"clients"`
	Metrics     metrics         `json:"metrics"`
	Policy      *policy.Policy  `json:"policy"`
	Deadline    policy.Duration `json:"deadline" strict:"positive"`
	Gateway     bool            `json:"gateway"`
	Assert      Assertions      `json:"assert"`
}

type service struct {
	Instances int       `json:"instances" strict:"positive"`
	Skew      []float64 `json:"skew"`
	Workers   int       `json:"workers" strict:"positive"`
	Cores     float64   `json:"cores" strict:"positive"`
	Collapse  float64   `json:"collapse"`
	Work      []work    `json:"work" strict:"required"`
	Pause     struct {
		For   policy.Duration `json:"for" strict:"required"`
		Every policy.Duration `json:"every" strict:"required"`
	} `json:"pause"`
	Dependency struct {
		Latency policy.Duration `json:"latency" strict:"required"`
		Spread  float64         `json:"spread"`
		Slots   int             `json:"slots" strict:"positive"`
	} `json:"dependency"`
	Backlog struct {
		Drain    policy.Rate     `json:"drain" strict:"required"`
		Deadline policy.Duration `json:"deadline"`
	} `json:"backlog"`
}

type work struct {
	Mean        policy.Duration `json:"mean" strict:"required,positive"`
	Share       float64         `json:"share" strict:"positive"`
	Spread      float64         `json:"spread"`
	Exponential bool            `json:"exponential"`
}

type phase struct {
	For  policy.Duration `json:"for" strict:"required,positive"`
	Rate policy.Rate     `json:"rate" strict:"required"`
	Ramp bool            `json:"ramp"`
}

type event struct {
	At                policy.Duration `json:"at" strict:"required"`
	Workers           int             `json:"workers" strict:"positive"`
	Cores             float64         `json:"cores" strict:"positive"`
	Speed             float64         `json:"speed" strict:"positive"`
	Work              []work          `json:"work"`
	DependencyLatency policy.Duration `json:"dependency_latency" strict:"positive"`
	DependencySlots   int             `json:"dependency_slots" strict:"positive"`
	Drain             policy.Rate     `json:"drain"`
}

type clients struct {
	Timeout policy.Duration `json:"timeout" strict:"positive"`
	Retries int             `json:"retries"`
	Backoff policy.Duration `json:"backoff"`
}

type metrics struct {
	ScrapeInterval policy.Duration `json:"scrape_interval" strict:"positive"`
	Outages        []struct {
		At  policy.Duration `json:"at" strict:"required"`
		For policy.Duration `json:"for" strict:"required,positive"`
	} `json:"outages"`
	Signals []struct {
		Name     string `json:"name" strict:"required"`
		Measures string `json:"measures" strict:"required,lower"`
	} `json:"signals"`
}

// Validate checks what the file's form alone can get wrong. sim.Scenario checks the rest.
func (d *document) Validate() error {
	var problems strictyaml.Problems
	if d.Version != Version {
		problems.Add("version", "this program reads version %d, not %d", Version, d.Version)
	}
	for i, e := range d.Events {
		if !e.Drain.IsZero() && e.Drain.PerSecond() == 0 {
			problems.Add(strictyaml.Index("events", i)+".drain", "must be positive: for stalled consumers, write 1/m")
		}
	}
	return problems.Err()
}

func (d *document) scenario() sim.Scenario {
	s := sim.Scenario{
		Name: d.Name, Description: d.Description, Service: d.Service.model(), Deadline: time.Duration(d.Deadline), Gateway: d.Gateway,
		Clients: sim.Clients{Timeout: time.Duration(d.Clients.Timeout), Retries: d.Clients.Retries, Backoff: time.Duration(d.Clients.Backoff)},
		Metrics: sim.Metrics{ScrapeInterval: time.Duration(d.Metrics.ScrapeInterval), Signals: map[string]string{}},
	}
	if d.Policy != nil {
		s.Policy = *d.Policy
	}
	for _, p := range d.Load {
		s.Load = append(s.Load, sim.Phase{For: time.Duration(p.For), Rate: p.Rate.PerSecond(), Ramp: p.Ramp})
	}
	for _, e := range d.Events {
		s.Changes = append(s.Changes, sim.Change{
			At: time.Duration(e.At), Workers: e.Workers, Cores: e.Cores, Speed: e.Speed, Work: mix(e.Work),
			DependencyLatency: time.Duration(e.DependencyLatency), DependencySlots: e.DependencySlots, Drain: e.Drain.PerSecond(),
		})
	}
	slices.SortStableFunc(s.Changes, func(a, b sim.Change) int { return cmp.Compare(a.At, b.At) })
	for _, o := range d.Metrics.Outages {
		s.Metrics.Outages = append(s.Metrics.Outages, sim.Outage{At: time.Duration(o.At), For: time.Duration(o.For)})
	}
	for _, signal := range d.Metrics.Signals {
		s.Metrics.Signals[signal.Name] = signal.Measures
	}
	return s
}

func (s *service) model() sim.Service {
	return sim.Service{
		Instances: s.Instances, Skew: s.Skew, Workers: s.Workers, Cores: s.Cores, Collapse: s.Collapse, Work: mix(s.Work),
		Pause: time.Duration(s.Pause.For), PauseEvery: time.Duration(s.Pause.Every),
		Dependency: sim.Dependency{Latency: time.Duration(s.Dependency.Latency), Spread: s.Dependency.Spread, Slots: s.Dependency.Slots},
		Backlog:    sim.Backlog{Drain: s.Backlog.Drain.PerSecond(), Deadline: time.Duration(s.Backlog.Deadline)},
	}
}

func mix(kinds []work) (all []sim.Work) {
	for _, w := range kinds {
		all = append(all, sim.Work{Share: w.Share, Mean: time.Duration(w.Mean), Spread: w.Spread, Exponential: w.Exponential})
	}
	return all
}
