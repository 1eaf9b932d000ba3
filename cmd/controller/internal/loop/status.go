package loop

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/wire"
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
	// FileRefused means that a policy file on disk has a mistake, and its last good version is in force.
	// RefusedFiles says why, by name.
	FileRefused  bool              `json:"file_refused,omitzero"`
	RefusedFiles map[string]string `json:"refused_files,omitempty"`
	// LeaderRefusedFiles is the leader's RefusedFiles, when a standby answers.
	LeaderRefusedFiles map[string]string `json:"leader_refused_files,omitempty"`
	// FileDiffers names the controllers whose policy file is not the one that is published.
	FileDiffers []string       `json:"file_differs,omitzero"`
	Policies    []PolicyStatus `json:"policies"`
	// ShadowAll is the kill switch, while it is on. Each policy lists it too.
	ShadowAll *wire.Override `json:"shadow_all,omitzero"`
	Agents    []AgentStatus  `json:"agents"`
}

// Override is a pin or a shadow in force.
type Override struct {
	wire.Override
	// All marks the shadow that covers every policy.
	All bool `json:"all,omitzero"`
}

// PolicyStatus describes one policy. Rates are a second. It holds no policy.Policy, whose
// exceptions' keys may be secrets.
type PolicyStatus struct {
	Name string `json:"name"`
	File string `json:"file,omitzero"`
	// Rate is the limit in force: the pin's, if there is one. It means nothing while Unlimited.
	Rate float64 `json:"rate"`
	// Limit is Rate for people to read, in the unit of the pin or the policy.
	Limit policy.Rate `json:"-"`
	// Unlimited means that no rate applies: the policy states none, and no signal or pin has set one.
	Unlimited bool    `json:"unlimited,omitzero"`
	Burst     float64 `json:"burst"`
	MinRate   float64 `json:"min_rate"`
	// MaxRate is nil if nothing bounds the rate from above.
	MaxRate     *float64     `json:"max_rate,omitzero"`
	Concurrency int          `json:"concurrency,omitzero"`
	Budget      float64      `json:"budget_seconds,omitzero"`
	Scope       policy.Scope `json:"scope"`
	// Key is where keys come from, if the rate is for each key.
	Key string `json:"key,omitzero"`
	// Shadow means that nothing is refused, by the policy's mode or by an override.
	Shadow bool `json:"shadow,omitzero"`

	Agents    int            `json:"agents"`
	Load      wire.Load      `json:"load"`
	Decision  wire.Decision  `json:"decision,omitzero"`
	Signals   []SignalStatus `json:"signals,omitzero"`
	Overrides []Override     `json:"overrides,omitzero"`
	// Partial has any shed, and then the keys that are blocked or pinned, masked.
	Partial []wire.Override `json:"partial_overrides,omitzero"`
	// Guard is nil without a p99 objective, and until an agent's guard has had traffic.
	Guard *GuardStatus `json:"guard,omitzero"`
	// RefusedKeys are the most refused, masked.
	RefusedKeys []wire.RefusedKey `json:"refused_keys,omitzero"`

	// Forecast is the requests a second expected in 30 minutes. Only a controller knows these two.
	Forecast            *float64 `json:"forecast,omitzero"`
	RecommendedReplicas int      `json:"recommended_replicas,omitzero"`

	demand wire.Load // Load as the law sees it, without requests that no number of replicas would serve
}

// CountPartial counts the Partial overrides by the command that made them.
func (p PolicyStatus) CountPartial() map[string]int {
	counts := map[string]int{}
	for _, o := range p.Partial {
		counts[o.Command()]++
	}
	return counts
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
	settings  map[string]*wire.Setting
	sources   map[string]wire.Source
	control   *wire.Snapshot
	agents    []etcdstore.Agent
	lost      []string
	decisions map[string]wire.Decision
	sample    *sample // nil outside a controller

	partial map[string][]*wire.Override // from control
	// These are worked out from agents.
	tallies map[string]tally
	refused map[string][]wire.RefusedKey
	guards  map[string][]wire.Guard
}

// Status never waits for etcd or Prometheus.
func (c *Controller) Status() Status {
	control := c.snapshot.Load()
	agents, _ := c.fleet.Agents()
	s := state{settings: control.Settings, control: control, agents: agents, lost: c.fleet.Lost(), sample: c.sampler.latest()}
	s.sources = c.sources.All()
	if len(s.settings) == 0 && !control.Complete {
		s.settings = c.file.starts() // what is about to be published
	}
	status := Status{Role: roleStandby, Controller: control.Controller, Stale: time.Since(c.etcd.LastContact()) > etcdstore.StaleAfter}
	if decided := c.decided.Load(); decided != nil {
		status.Role, status.Leader, s.decisions = roleLeader, c.config.ID, *decided
	} else {
		s.decisions, status.LeaderRefusedFiles = c.stored.All(), c.refused.All()[""].Files
	}
	status.RefusedFiles = c.file.Refusals()
	status.FileRefused, status.FileDiffers = len(status.RefusedFiles) > 0, differing(c.stances.All())
	s.describe(&status, time.Now())
	c.planner.annotate(status.Policies)
	return status
}

// ReadStatus needs only etcd.
func ReadStatus(ctx context.Context, store *etcdstore.Store) (Status, error) {
	leader, err := store.Leader(ctx)
	if err != nil {
		return Status{}, err
	}
	control, err := store.Snapshot(ctx)
	if err != nil {
		return Status{}, err
	}
	agents, lost, err := store.ReadFleet(ctx)
	if err != nil {
		return Status{}, err
	}
	decisions, err := store.Decisions(ctx)
	if err != nil {
		return Status{}, err
	}
	s := state{settings: control.Settings, control: control, agents: agents, lost: lost, decisions: decisions}
	stances, err := store.Stances(ctx)
	if err != nil {
		return Status{}, err
	}
	status := Status{Controller: leader != "", Leader: leader, FileDiffers: differing(stances)}
	s.sources, err = store.Sources(ctx)
	if err != nil {
		return Status{}, err
	}
	refusals, err := store.Refusals(ctx)
	if err != nil {
		return Status{}, err
	}
	if refusals != nil {
		status.FileRefused, status.RefusedFiles = true, refusals.Files
	}
	s.describe(&status, time.Now())
	return status, nil
}

func (s *state) describe(status *Status, now time.Time) {
	s.tallies, s.refused, s.guards = tallies(s.agents), mostRefused(s.agents), guardsByPolicy(s.agents)
	s.partial = s.control.Overrides.Partial(now)
	status.Agents = agentStatuses(s.agents, s.lost, s.control)
	status.ShadowAll = s.control.Overrides.Active(wire.ShadowSlot(wire.All), now)
	status.Policies = make([]PolicyStatus, 0, len(s.settings))
	for _, name := range slices.Sorted(maps.Keys(s.settings)) {
		status.Policies = append(status.Policies, s.policy(name, now))
	}
}

// tally is the sum of the agents' reports on one policy.
type tally struct {
	agents int
	// total is the load that the law acts on, and shown the one that operators are told.
	total, shown wire.Load
}

func tallies(agents []etcdstore.Agent) map[string]tally {
	byName := map[string]tally{}
	for _, agent := range agents {
		for name, load := range agent.Report.Loads {
			t := byName[name]
			byName[name] = tally{t.agents + 1, t.total.Plus(load), t.shown.Plus(load.Shown())}
		}
	}
	return byName
}

func (s *state) policy(name string, now time.Time) PolicyStatus {
	setting := *s.settings[name]
	p := &setting.Policy
	status := PolicyStatus{
		Name: name, File: s.sources[name].File, Unlimited: !setting.HasRate(), Concurrency: p.Concurrency, Budget: time.Duration(setting.Budget).Seconds(),
		Scope: policy.Fleet, Key: p.Key.String(), Shadow: p.Mode == policy.Shadow,
		Agents: s.tallies[name].agents, Load: s.tallies[name].shown, demand: s.tallies[name].total,
		Decision: s.decisions[name], Signals: s.signals(p, now), RefusedKeys: s.refused[name],
	}
	if guards := s.guards[name]; len(guards) > 0 && p.Target() > 0 {
		status.Guard = sumGuards(guards)
	}
	if p.Scope != "" {
		status.Scope = p.Scope
	}
	for _, slot := range []string{wire.PinSlot(name), wire.ShadowSlot(name), wire.ShadowSlot(wire.All)} {
		if o := s.control.Overrides.Active(slot, now); o != nil {
			status.Overrides = append(status.Overrides, Override{*o, slot == wire.ShadowSlot(wire.All)})
		}
	}
	for _, o := range s.partial[name] {
		status.Partial = append(status.Partial, o.Shown())
	}
	effect := s.control.Overrides.Effect(name, now)
	status.Shadow = status.Shadow || effect.Shadow
	if !effect.Pin.IsZero() {
		setting.SetRate(effect.Pin.PerSecond())
		status.Unlimited = false
	}
	if !status.Unlimited {
		status.Rate, status.Burst = setting.Rate, setting.Burst
		status.Limit = cmp.Or(effect.Pin, p.StartRate()).Restate(setting.Rate)
	}
	lowest, highest := p.Bounds()
	status.MinRate = lowest
	if !p.StartRate().IsZero() {
		status.MaxRate = &highest
	}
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
			status.Missing = reading.Fault()
			if status.Missing == "" {
				status.Reading, status.Age = &reading.Value, reading.Age.Seconds()
			}
		}
		all = append(all, status)
	}
	return all
}
