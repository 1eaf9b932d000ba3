package scenario

import (
	"cmp"
	"slices"
	"time"

	"github.com/flyball/flyball/internal/strictyaml"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/sim"
)

// document is a scenario file as it is written.
type document struct {
	Version     int            `json:"version" strict:"required"`
	Name        string         `json:"name"`
	Description string         `json:"description"`
	Service     service        `json:"service" strict:"required"`
	Load        []phase        `json:"load"`
	Endpoints   []endpoint     `json:"endpoints"`
	Events      []event        `json:"events"`
	Clients     clients        `json:"clients"`
	Metrics     metrics        `json:"metrics"`
	Policy      *policy.Policy `json:"policy"`
	Deadline    time.Duration  `json:"deadline" strict:"positive"`
	Gateway     bool           `json:"gateway"`
	Ends        *ends          `json:"ends"`
	ScoreFrom   time.Duration  `json:"score_from"`
	Assert      assertions     `json:"assert"`
}

type service struct {
	Instances int        `json:"instances" strict:"positive"`
	Skew      []float64  `json:"skew"`
	Workers   int        `json:"workers" strict:"positive"`
	Cores     float64    `json:"cores" strict:"positive"`
	Collapse  float64    `json:"collapse"`
	Work      []sim.Work `json:"work"`
	Model     *sim.Model `json:"model"`
	Pause     struct {
		For   time.Duration `json:"for" strict:"required"`
		Every time.Duration `json:"every" strict:"required"`
	} `json:"pause"`
	RunQueue   *sim.RunQueue  `json:"run_queue"`
	Dependency sim.Dependency `json:"dependency"`
	Backlog    struct {
		Drain    policy.Rate   `json:"drain" strict:"required"`
		Deadline time.Duration `json:"deadline"`
	} `json:"backlog"`
}

type endpoint struct {
	Name       string         `json:"name" strict:"required"`
	Load       []phase        `json:"load" strict:"required"`
	Work       []sim.Work     `json:"work"`
	Workers    int            `json:"workers" strict:"positive"`
	Cores      float64        `json:"cores" strict:"positive"`
	Dependency sim.Dependency `json:"dependency"`
	Clients    clients        `json:"clients"`
	Policy     *policy.Policy `json:"policy"`
	Deadline   time.Duration  `json:"deadline" strict:"positive"`
}

type phase struct {
	For  time.Duration `json:"for" strict:"required,positive"`
	Rate policy.Rate   `json:"rate" strict:"required"`
	Ramp bool          `json:"ramp"`
}

// event is a sim.Change whose drain is written as a rate.
type event struct {
	sim.Change
	Drain policy.Rate `json:"drain"`
}

type clients struct {
	Timeout time.Duration `json:"timeout" strict:"positive"`
	Retries int           `json:"retries"`
	Backoff time.Duration `json:"backoff"`
	Slow    struct {
		Share    *percent      `json:"share"`
		Upload   time.Duration `json:"upload"`
		Download time.Duration `json:"download"`
	} `json:"slow"`
}

type ends struct {
	Lost  percent       `json:"lost"`
	Delay time.Duration `json:"delay"`
}

type metrics struct {
	ScrapeInterval time.Duration `json:"scrape_interval" strict:"positive"`
	Outages        []sim.Outage  `json:"outages"`
	Signals        []struct {
		Name     string `json:"name" strict:"required"`
		Measures string `json:"measures" strict:"required,lower"`
	} `json:"signals"`
}

// Validate checks what the file's form alone can get wrong. sim.Scenario checks the rest.
func (d *document) Validate() error {
	var problems strictyaml.Problems
	if d.Version != formatVersion {
		problems.Add("version", "this program reads version %d, not %d", formatVersion, d.Version)
	}
	if d.Service.Model == nil && len(d.Service.Work) == 0 {
		problems.Add("service", "needs work, or a model")
	}
	for i, e := range d.Events {
		if !e.Drain.IsZero() && e.Drain.PerSecond() == 0 {
			problems.Add(strictyaml.Index("events", i)+".drain", "must be positive: for stalled consumers, write 1/m")
		}
	}
	d.Clients.check(&problems, "clients")
	for i := range d.Endpoints {
		d.Endpoints[i].Clients.check(&problems, strictyaml.Index("endpoints", i)+".clients")
	}
	for i, a := range d.Assert.Endpoints {
		known := slices.ContainsFunc(d.Endpoints, func(e endpoint) bool { return e.Name == a.Name })
		if !known && a.Name != sim.MainEndpoint {
			problems.Add(strictyaml.Index("assert.endpoints", i)+".name", "no endpoint is called %q (the first is %q)", a.Name, sim.MainEndpoint)
		}
	}
	if d.Assert.MaxLostGoodput != nil && slices.ContainsFunc(d.Endpoints, func(e endpoint) bool { return e.Workers == 0 && e.Cores == 0 }) {
		problems.Add("assert.max_lost_goodput", "%v: assert min_goodput instead", sim.ErrNoReference)
	}
	return problems.Err()
}

func (c *clients) check(problems *strictyaml.Problems, field string) {
	if share := c.Slow.Share; share != nil && *share == 0 {
		problems.Add(field+".slow.share", "must be above 0%%: for no slow clients, leave slow out")
	}
}

func (d *document) scenario() sim.Scenario {
	s := sim.Scenario{
		Name: d.Name, Description: d.Description, Service: d.Service.model(), Deadline: d.Deadline, Gateway: d.Gateway,
		Load: phases(d.Load), Clients: d.Clients.model(), ScoreFrom: d.ScoreFrom,
		Metrics: sim.Metrics{ScrapeInterval: d.Metrics.ScrapeInterval, Outages: d.Metrics.Outages, Signals: map[string]string{}},
	}
	if d.Ends != nil {
		s.Ends = &sim.Ends{Lost: float64(d.Ends.Lost), Delay: d.Ends.Delay}
	}
	if d.Policy != nil {
		s.Policy = *d.Policy
	}
	for _, e := range d.Endpoints {
		s.Endpoints = append(s.Endpoints, sim.Endpoint{
			Name: e.Name, Load: phases(e.Load), Work: e.Work, Workers: e.Workers, Cores: e.Cores,
			Dependency: e.Dependency, Clients: e.Clients.model(), Policy: e.Policy, Deadline: e.Deadline,
		})
	}
	for _, e := range d.Events {
		e.Change.Drain = e.Drain.PerSecond()
		s.Changes = append(s.Changes, e.Change)
	}
	slices.SortStableFunc(s.Changes, func(a, b sim.Change) int { return cmp.Compare(a.At, b.At) })
	for _, signal := range d.Metrics.Signals {
		s.Metrics.Signals[signal.Name] = signal.Measures
	}
	return s
}

func (s *service) model() sim.Service {
	return sim.Service{
		Instances: s.Instances, Skew: s.Skew, Workers: s.Workers, Cores: s.Cores, Collapse: s.Collapse, Work: s.Work,
		Pause: s.Pause.For, PauseEvery: s.Pause.Every,
		Dependency: s.Dependency, RunQueue: s.RunQueue, Model: s.Model,
		Backlog: sim.Backlog{Drain: s.Backlog.Drain.PerSecond(), Deadline: s.Backlog.Deadline},
	}
}

func (c *clients) model() sim.Clients {
	slow := sim.SlowClients{Upload: c.Slow.Upload, Download: c.Slow.Download}
	if c.Slow.Share != nil {
		slow.Share = float64(*c.Slow.Share)
	}
	return sim.Clients{Timeout: c.Timeout, Retries: c.Retries, Backoff: c.Backoff, Slow: slow}
}

func phases(load []phase) (all []sim.Phase) {
	for _, p := range load {
		all = append(all, sim.Phase{For: p.For, Rate: p.Rate.PerSecond(), Ramp: p.Ramp})
	}
	return all
}
