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
	Version     int             `json:"version" strict:"required"`
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Service     service         `json:"service" strict:"required"`
	Load        []phase         `json:"load"`
	Endpoints   []endpoint      `json:"endpoints"`
	Events      []event         `json:"events"`
	Clients     clients         `json:"clients"`
	Metrics     metrics         `json:"metrics"`
	Policy      *policy.Policy  `json:"policy"`
	Deadline    policy.Duration `json:"deadline" strict:"positive"`
	Gateway     bool            `json:"gateway"`
	ScoreFrom   policy.Duration `json:"score_from"`
	Assert      assertions      `json:"assert"`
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
	RunQueue   *runQueue  `json:"run_queue"`
	Dependency dependency `json:"dependency"`
	Backlog    struct {
		Drain    policy.Rate     `json:"drain" strict:"required"`
		Deadline policy.Duration `json:"deadline"`
	} `json:"backlog"`
}

type dependency struct {
	Latency policy.Duration `json:"latency" strict:"required"`
	Spread  float64         `json:"spread"`
	Slots   int             `json:"slots" strict:"positive"`
}

type runQueue struct {
	Read   policy.Duration `json:"read"`
	Refuse policy.Duration `json:"refuse"`
	Slice  policy.Duration `json:"slice" strict:"positive"`
}

type endpoint struct {
	Name       string          `json:"name" strict:"required"`
	Load       []phase         `json:"load" strict:"required"`
	Work       []work          `json:"work"`
	Workers    int             `json:"workers" strict:"positive"`
	Cores      float64         `json:"cores" strict:"positive"`
	Dependency dependency      `json:"dependency"`
	Clients    clients         `json:"clients"`
	Policy     *policy.Policy  `json:"policy"`
	Deadline   policy.Duration `json:"deadline" strict:"positive"`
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
	Endpoint          string          `json:"endpoint"`
	Mode              policy.Mode     `json:"mode" strict:"lower"`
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
	Slow    struct {
		Share    *percent        `json:"share"`
		Upload   policy.Duration `json:"upload"`
		Download policy.Duration `json:"download"`
	} `json:"slow"`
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
	if d.Version != formatVersion {
		problems.Add("version", "this program reads version %d, not %d", formatVersion, d.Version)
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
		Name: d.Name, Description: d.Description, Service: d.Service.model(), Deadline: time.Duration(d.Deadline), Gateway: d.Gateway,
		Load: phases(d.Load), Clients: d.Clients.model(), ScoreFrom: time.Duration(d.ScoreFrom),
		Metrics: sim.Metrics{ScrapeInterval: time.Duration(d.Metrics.ScrapeInterval), Signals: map[string]string{}},
	}
	if d.Policy != nil {
		s.Policy = *d.Policy
	}
	for _, e := range d.Endpoints {
		s.Endpoints = append(s.Endpoints, sim.Endpoint{
			Name: e.Name, Load: phases(e.Load), Work: mix(e.Work), Workers: e.Workers, Cores: e.Cores,
			Dependency: e.Dependency.model(), Clients: e.Clients.model(), Policy: e.Policy, Deadline: time.Duration(e.Deadline),
		})
	}
	for _, e := range d.Events {
		s.Changes = append(s.Changes, sim.Change{
			At: time.Duration(e.At), Endpoint: e.Endpoint, Mode: e.Mode, Workers: e.Workers, Cores: e.Cores, Speed: e.Speed, Work: mix(e.Work),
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
		Dependency: s.Dependency.model(), RunQueue: s.RunQueue.model(),
		Backlog: sim.Backlog{Drain: s.Backlog.Drain.PerSecond(), Deadline: time.Duration(s.Backlog.Deadline)},
	}
}

func (d *dependency) model() sim.Dependency {
	return sim.Dependency{Latency: time.Duration(d.Latency), Spread: d.Spread, Slots: d.Slots}
}

func (q *runQueue) model() *sim.RunQueue {
	if q == nil {
		return nil
	}
	return &sim.RunQueue{Read: time.Duration(q.Read), Refuse: time.Duration(q.Refuse), Slice: time.Duration(q.Slice)}
}

func (c *clients) model() sim.Clients {
	slow := sim.SlowClients{Upload: time.Duration(c.Slow.Upload), Download: time.Duration(c.Slow.Download)}
	if c.Slow.Share != nil {
		slow.Share = float64(*c.Slow.Share)
	}
	return sim.Clients{Timeout: time.Duration(c.Timeout), Retries: c.Retries, Backoff: time.Duration(c.Backoff), Slow: slow}
}

func phases(load []phase) (all []sim.Phase) {
	for _, p := range load {
		all = append(all, sim.Phase{For: time.Duration(p.For), Rate: p.Rate.PerSecond(), Ramp: p.Ramp})
	}
	return all
}

func mix(kinds []work) (all []sim.Work) {
	for _, w := range kinds {
		all = append(all, sim.Work{Share: w.Share, Mean: time.Duration(w.Mean), Spread: w.Spread, Exponential: w.Exponential})
	}
	return all
}
