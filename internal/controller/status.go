package controller

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/store/etcdstore"
)

const (
	roleLeader  = "leader"
	roleStandby = "standby"
)

// Status is what is in force and why. It is the JSON of /api/v1/policies and of `status --json`.
type Status struct {
	// Role is "leader" or "standby" when a controller answers, and empty when etcd alone does.
	Role string `json:"role,omitzero"`
	// Controller says whether any controller leads. Leader, if known, says which.
	Controller bool   `json:"controller"`
	Leader     string `json:"leader,omitzero"`
	// Stale means that etcd is not answering, and this is what it last held.
	Stale bool `json:"stale,omitzero"`
	// FileRefused means that the policy file on disk has a mistake, and the last good one is in force.
	FileRefused bool           `json:"file_refused,omitzero"`
	Policies    []PolicyStatus `json:"policies"`
}

// PolicyStatus describes one policy. Rates are a second. It holds no policy.Policy, whose
// exceptions' keys may be secrets.
type PolicyStatus struct {
	Name string `json:"name"`
	// Rate is the limit in force: the pin's, if there is one.
	Rate float64 `json:"rate"`
	// Unlimited means that there is no rate, only a cap on concurrency.
	Unlimited   bool         `json:"unlimited,omitzero"`
	Burst       float64      `json:"burst"`
	MinRate     float64      `json:"min_rate"`
	MaxRate     float64      `json:"max_rate"`
	Concurrency int          `json:"concurrency,omitzero"`
	Budget      float64      `json:"budget_seconds,omitzero"`
	Scope       policy.Scope `json:"scope"`
	// Key is where keys come from, if the rate is for each key.
	Key string `json:"key,omitzero"`
	// Shadow means that nothing is refused, by the policy's mode or by an override.
	Shadow bool `json:"shadow,omitzero"`

	Agents   int              `json:"agents"`
	Load     policy.Load      `json:"load"`
	Decision Decision         `json:"decision,omitzero"`
	Signals  []SignalStatus   `json:"signals,omitzero"`
	Override *policy.Override `json:"override,omitzero"`

	// Forecast is the requests a second expected in 30 minutes. Only a controller knows these two.
	Forecast            *float64 `json:"forecast,omitzero"`
	RecommendedReplicas int      `json:"recommended_replicas,omitzero"`
}

// SignalStatus has a Reading and its Age, or says why they are Missing. Read from etcd it has neither.
type SignalStatus struct {
	Name    string   `json:"name"`
	Target  float64  `json:"target"`
	Reading *float64 `json:"reading,omitzero"`
	Age     float64  `json:"age_seconds,omitzero"`
	Missing string   `json:"missing,omitzero"`
}

// state is everything that a Status is made from.
type state struct {
	settings  map[string]*policy.Setting
	overrides map[string]*policy.Override
	decisions map[string]Decision
	tallies   map[string]adaptive.Tally
	sample    *sample // nil outside a controller
}

// Status never waits for etcd or Prometheus.
func (c *Controller) Status() Status {
	control := c.control.Load()
	agents, _ := c.fleet.Agents()
	s := state{settings: control.Settings, overrides: control.Overrides, tallies: tally(agents), sample: c.sampler.latest()}
	if len(s.settings) == 0 && !control.Complete {
		s.settings = c.file.starts() // what is about to be published
	}
	status := Status{Role: roleStandby, Controller: control.Controller, Stale: time.Since(c.etcd.LastContact()) > etcdstore.StaleAfter}
	if decided := c.decided.Load(); decided != nil {
		status.Role, status.Leader, s.decisions = roleLeader, c.config.ID, *decided
	} else {
		s.decisions = c.stored.all()
	}
	status.FileRefused, status.Policies = !c.file.inForce(), s.policies(time.Now())
	c.planner.annotate(status.Policies)
	return status
}

// ReadStatus needs only etcd.
func ReadStatus(ctx context.Context, store *etcdstore.Store) (Status, error) {
	leader, err := store.Leader(ctx)
	if err != nil {
		return Status{}, err
	}
	settings, err := store.Settings(ctx)
	if err != nil {
		return Status{}, err
	}
	overrides, err := store.Overrides(ctx)
	if err != nil {
		return Status{}, err
	}
	agents, err := store.Agents(ctx)
	if err != nil {
		return Status{}, err
	}
	stored, err := store.Decisions(ctx)
	if err != nil {
		return Status{}, err
	}
	s := state{settings: byPointer(settings), overrides: byPointer(overrides), decisions: map[string]Decision{}, tallies: tally(agents)}
	for name, value := range stored {
		s.decisions[name] = decodeDecision(value)
	}
	return Status{Controller: leader != "", Leader: leader, Policies: s.policies(time.Now())}, nil
}

func (s *state) policies(now time.Time) []PolicyStatus {
	all := make([]PolicyStatus, 0, len(s.settings))
	for _, name := range slices.Sorted(maps.Keys(s.settings)) {
		all = append(all, s.policy(name, now))
	}
	return all
}

func (s *state) policy(name string, now time.Time) PolicyStatus {
	setting := *s.settings[name]
	p := &setting.Policy
	status := PolicyStatus{
		Name: name, Unlimited: p.Rate.IsZero(), Concurrency: p.Concurrency, Budget: time.Duration(setting.Budget).Seconds(),
		Scope: policy.Fleet, Key: p.Key.String(), Shadow: p.Mode == policy.Shadow,
		Agents: s.tallies[name].Census.Agents, Load: s.tallies[name].Total,
		Decision: s.decisions[name], Signals: s.signals(p, now),
	}
	if p.Scope != "" {
		status.Scope = p.Scope
	}
	if o := s.overrides[name]; o != nil && o.Active(now) {
		status.Override, status.Shadow = o, status.Shadow || o.Shadow
		if !o.Pin.IsZero() {
			setting.SetRate(o.Pin.PerSecond())
			status.Unlimited = false
		}
	}
	status.Rate, status.Burst = setting.Rate, setting.Burst
	status.MinRate, status.MaxRate = p.Bounds()
	return status
}

func (s *state) signals(p *policy.Policy, now time.Time) (all []SignalStatus) {
	var readings map[string]adaptive.Reading
	if s.sample != nil {
		readings = s.sample.readings(p, now)
	}
	for _, signal := range p.Signals() {
		status := SignalStatus{Name: signal.Name, Target: signal.Target}
		if reading, ok := readings[signal.Name]; ok {
			if status.Missing = reading.Fault(); status.Missing == "" {
				status.Reading, status.Age = &reading.Value, reading.Age.Seconds()
			}
		}
		all = append(all, status)
	}
	return all
}

// Routes adds the read-only API.
func (c *Controller) Routes(mux *http.ServeMux) {
	mux.HandleFunc("GET /api/v1/policies", func(w http.ResponseWriter, _ *http.Request) {
		body, err := json.MarshalIndent(c.Status(), "", "  ")
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(append(body, '\n'))
	})
}
