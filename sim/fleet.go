package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/builtin"
	"github.com/flyball/flyball/internal/ends"
	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/internal/planning"
	"github.com/flyball/flyball/internal/reason"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

const (
	// etcdDelay is from a write until those who watch it have it.
	etcdDelay = 10 * time.Millisecond
	// latencyQuery stands for p99 where there is no guard.
	latencyQuery = "simulated latency"
)

// fleet is one policy at work: an adaptive.Agent in each instance and an adaptive.Controller, with
// a stand-in for the etcd that joins them.
type fleet struct {
	w          *World
	exporter   *exporter
	checks     bool     // the limiters never see requests finish
	sizes      bool     // they are told the size of each prompt
	gateway    *gateway // nil unless they hear of it over a network
	agents     []agent
	neighbours []limiter.Neighbours // in each instance, shared with the other policies
	redis      redis                // for scope redis

	controller *adaptive.Controller
	input      adaptive.Input    // its latest. Policy is the one in the controller's file.
	measures   map[string]string // what each signal measures, by name
	status     Status

	revision int64 // etcd's
	// published is the controller's latest write, and setting what has reached the agents.
	published, setting *wire.Setting
}

// agent is one policy in one instance.
type agent struct {
	control *adaptive.Agent
	limiter *limiter.Limiter
	busy    bool       // it has had a request since its last step
	watch   ends.Watch // behind a gateway
	queued  []*Request
	stored  adaptive.Entry // in etcd; its Revision is zero until the first report arrives
}

func (c Flyball) startFleet(w *World, x *exporter, p policy.Policy, neighbours []limiter.Neighbours) *fleet {
	f := &fleet{
		w: w, exporter: x, checks: c.NoGuard || w.scenario.Gateway, sizes: !c.NoSizes, redis: redis{w: w},
		agents: make([]agent, w.Instances()), neighbours: neighbours, controller: adaptive.NewController(nil),
	}
	switch e := w.scenario.Ends; {
	case c.NoGuard:
		queryLatency(&p)
	case e != nil && (p.Adapt == nil || p.Adapt.FirstToken == 0): // a gateway reports no first token
		f.checks, f.gateway = false, &gateway{Ends: *e, f: f, chance: rand.New(rand.NewPCG(w.seed, streamOf(streamEnds, x.index)))}
	case f.checks && p.Target() > 0:
		w.note("this gateway times no request, so the latency objective does nothing: give it ends, or the policy a query that measures p99")
	}
	f.findSignals(&p)
	if len(p.Schedule) > 0 {
		w.note("the policy's schedule is not followed: a simulation has no date")
	}
	x.queues = p.Queue.Size > 0
	// The law holds still under an override, while the census goes on. The agents are not told of it.
	f.input = adaptive.Input{Policy: &p, Readings: map[string]adaptive.Reading{}, Override: wire.Override{Shadow: c.NoController}}

	// The fleet was there before its load, so the first setting already counts each agent's first report.
	start := wire.Start(p)
	if p.Shared() {
		start.Census = wire.Census{Agents: w.serving, Revision: int64(w.serving)}
	}
	f.published, f.setting = &start, &start
	for i := range f.agents {
		a := f.newAgent(i)
		if i < w.serving {
			f.store(a, a.control.Report())
		}
		w.repeat(w.phase(adaptive.MeasureEvery), adaptive.MeasureEvery, func(now time.Duration) {
			if i < w.serving {
				f.stepAgent(a, now)
			}
		})
	}
	w.repeat(w.phase(adaptive.Tick), adaptive.Tick, f.stepController)
	return f
}

// inProcess reports whether the limiters see for themselves all that a request does.
func (f *fleet) inProcess() bool { return !f.checks && f.gateway == nil }

// timed reports whether any agent has latencies to export.
func (f *fleet) timed() bool {
	return !f.checks && slices.ContainsFunc(f.agents[:f.w.serving], func(a agent) bool { return !a.watch.Silent() })
}

// findSignals works out what each of the policy's signals measures.
func (f *fleet) findSignals(p *policy.Policy) {
	s := f.w.scenario
	f.measures = map[string]string{}
	for _, signal := range p.Signals() {
		f.measures[signal.Name] = s.Measure(signal.Name)
		if signal.Query == latencyQuery {
			f.measures[signal.Name] = builtin.P99
		}
		if f.measures[signal.Name] == signalBacklog && s.Service.Backlog.Drain == 0 {
			f.w.note("signal %q reads 0: its query cannot be run here, and the scenario does not say what it measures", signal.Name)
		}
	}
}

// queryLatency edits a policy as an operator with no guard would: its target becomes a query of the service's own latency.
func queryLatency(p *policy.Policy) {
	if target := p.Target(); target > 0 {
		adapt := *p.Adapt
		adapt.P99, adapt.FirstToken = 0, 0
		adapt.Signals = append(slices.Clip(adapt.Signals), policy.Signal{Name: "latency", Query: latencyQuery, Target: target.Seconds()})
		p.Adapt = &adapt
	}
}

func (w *World) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(w.result.Notes, note) {
		w.result.Notes = append(w.result.Notes, note)
	}
}

// newAgent starts an instance's agent, in place of any that it had.
func (f *fleet) newAgent(instance int) *agent {
	a := &f.agents[instance]
	if a.limiter != nil {
		a.limiter.Join(nil)
	}
	control := adaptive.NewAgent(func() ledger.Ledger { return &f.redis }, f.w.now)
	*a = agent{control: control, limiter: control.Limiter(), stored: adaptive.Entry{Agent: strconv.Itoa(instance)}}
	a.limiter.Join(&f.neighbours[instance])
	f.follow(a)
	return a
}

// follow gives an agent the setting that has reached the fleet.
func (f *fleet) follow(a *agent) {
	_, err := a.control.Follow(adaptive.Orders{Setting: f.setting}, f.w.now)
	if params := a.limiter.Params(); err == nil && params.Shared != nil {
		err = f.redis.follow(params)
	}
	if err != nil {
		f.w.err = fmt.Errorf("policy %s, at %v: %w", f.setting.Policy.Name, f.w.now, err)
	}
	f.wake(a)
}

func (f *fleet) stepAgent(a *agent, now time.Duration) {
	if a.control.Step(a.busy, now).Report {
		f.report(a)
	}
	a.busy = false
}

// report sends an agent's report on its way to etcd.
func (f *fleet) report(a *agent) {
	report := a.control.Report()
	f.w.result.Reports++
	f.w.at(f.w.now+etcdDelay, func() { f.store(a, report) })
}

func (f *fleet) store(a *agent, report wire.Load) {
	f.revision++
	a.stored.Load, a.stored.Revision = report, f.revision
	a.control.Stored(report, f.revision)
	f.follow(a)
}

func (f *fleet) stepController(now time.Duration) {
	in := &f.input
	in.Entries, in.Live = in.Entries[:0], f.w.serving
	for i := range f.w.serving {
		if stored := f.agents[i].stored; stored.Revision > 0 {
			in.Entries = append(in.Entries, stored)
		}
	}
	for name, measure := range f.measures {
		in.Readings[name] = f.w.query(f.exporter, measure)
		if (name == builtin.P99 || name == builtin.FirstToken) && !f.timed() {
			in.Readings[name] = adaptive.Reading{Missing: "no requests finished"}
		}
	}
	decision := f.controller.Step(*in, time.Unix(0, int64(now)))
	if !in.Override.Shadow {
		f.status.Reason, f.status.Signal = string(decision.Reason), decision.Signal
	}
	next, last := &decision.Setting, f.published
	f.status.Acted = next.Rate != last.Rate || next.Burst != last.Burst || next.Budget != last.Budget
	if f.status.Acted || next.Census != last.Census || next.Policy.Mode != last.Policy.Mode {
		f.publish(*next)
	}
}

func (f *fleet) publish(s wire.Setting) {
	f.published = &s
	f.revision++
	f.w.result.Writes++
	f.w.at(f.w.now+etcdDelay, func() {
		f.setting = &s
		for i := range f.w.serving {
			f.follow(&f.agents[i])
		}
	})
}

// setMode edits the controller's file. The agents hear of it after the next tick.
func (f *fleet) setMode(mode policy.Mode) {
	edited := *f.input.Policy
	edited.Mode = mode
	f.input.Policy = &edited
}

// demand is what the controller saw at its last tick, for planning.
func (f *fleet) demand() planning.Demand {
	d := planning.Demand{
		Policy: f.input.Policy, Agents: len(f.input.Entries), Readings: adaptive.Values(f.input.Readings),
		Reason: reason.Reason(f.status.Reason), Signal: f.status.Signal,
	}
	for _, e := range f.input.Entries {
		d.Load = d.Load.Plus(e.Load)
	}
	return d
}

func (f *fleet) currentStatus() Status {
	s := f.status
	s.Limit, s.Budget = f.setting.Rate, time.Duration(f.setting.Budget).Seconds()
	if p := &f.setting.Policy; !p.Shared() && p.Key.IsZero() {
		s.Limit *= float64(len(f.agents))
	}
	for i := range f.agents {
		l := f.agents[i].limiter
		status := l.Stats(f.w.now).Guard
		if i == 0 && status.Cap > 0 {
			s.Guard, s.GuardReason = status.State.String(), status.Reason.String()
		}
		if fixed, guard := float64(l.Params().Concurrency), status.Cap; fixed > 0 && guard > 0 {
			s.InFlightCap += min(fixed, guard)
		} else {
			s.InFlightCap += fixed + guard
		}
	}
	return s
}
