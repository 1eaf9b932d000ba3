package sim

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/builtin"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

const (
	// etcdDelay is from a write until those who watch it have it.
	etcdDelay = 10 * time.Millisecond
	// latencySignal stands for p99 where there is no guard.
	latencySignal = "latency"
)

// fleet is one policy at work: its limiter in each instance, and its law.
type fleet struct {
	w        *World
	exporter *exporter
	policy   policy.Policy
	checks   bool // the limiters never see requests finish
	agents   []agent
	redis    redis         // for scope redis
	law      *adaptive.Law // nil with no controller
	books    *adaptive.Books
	measures map[string]string
	readings map[string]adaptive.Reading
	revision int64
	// published is the controller's latest write, and setting what has reached the agents.
	published, setting wire.Setting
	status             Status
}

type agent struct {
	limiter *limiter.Limiter
	member  adaptive.Member
	queued  []*Request

	started  bool
	stored   wire.Load // in etcd
	revision int64
}

func (c Flyball) startFleet(w *World, x *exporter, p *policy.Policy) (*fleet, error) {
	f := &fleet{
		w: w, redis: redis{w: w}, exporter: x, policy: *p, checks: c.NoGuard || w.scenario.Gateway,
		agents: make([]agent, w.Instances()), measures: map[string]string{}, readings: map[string]adaptive.Reading{},
	}
	f.findSignals()
	if len(f.policy.Schedule) > 0 {
		w.note("the policy's schedule is not followed: a simulation has no date")
	}
	x.queues = f.policy.Queue.Size > 0
	f.setting = wire.Start(f.policy)
	if f.policy.Shared() {
		f.setting.Census.Agents = w.serving // the fleet was there before its load
	}
	f.published, f.books = f.setting, adaptive.OpenBooks(f.setting.Census)
	for i := range f.agents {
		a := &f.agents[i]
		a.member.Reported(wire.Load{}, 0)
		if err := f.configure(a); err != nil {
			return nil, fmt.Errorf("policy %s: %w", f.policy.Name, err)
		}
		w.repeat(w.phase(adaptive.MeasureEvery), adaptive.MeasureEvery, func(now time.Duration) {
			if i < w.serving {
				f.measure(a, now)
			}
		})
	}
	if !c.NoController {
		f.law = adaptive.New(f.policy, nil)
	}
	w.repeat(w.phase(adaptive.Tick), adaptive.Tick, f.control)
	return f, nil
}

// configure gives an agent the setting that has reached the fleet, and a limiter if it has none.
func (f *fleet) configure(a *agent) (err error) {
	params := a.member.Params(f.setting, wire.Override{}, 0)
	if params.Shared != nil {
		if err := f.redis.follow(&params); err != nil {
			return err
		}
	}
	if a.limiter != nil {
		return a.member.Enforce(a.limiter, params, f.w.now)
	}
	a.limiter, err = limiter.New(params, f.w.now)
	return err
}

func (f *fleet) findSignals() {
	s := f.w.scenario
	for _, signal := range f.policy.Signals() {
		f.measures[signal.Name] = s.Measure(signal.Name)
		if f.measures[signal.Name] == SignalBacklog && s.Service.Backlog.Drain == 0 {
			f.w.note("signal %q reads 0: its query cannot be run here, and the scenario does not say what it measures", signal.Name)
		}
	}
	if target := f.policy.Target(); f.checks && target > 0 {
		adapt := *f.policy.Adapt
		adapt.P99 = 0
		adapt.Signals = append(slices.Clip(adapt.Signals), policy.Signal{Name: latencySignal, Query: "simulated", Target: target.Seconds()})
		f.policy.Adapt = &adapt
		delete(f.measures, builtin.P99)
		f.measures[latencySignal] = builtin.P99
	}
}

func (w *World) note(format string, args ...any) {
	w.result.Notes = append(w.result.Notes, fmt.Sprintf(format, args...))
}

func (f *fleet) measure(a *agent, now time.Duration) {
	a.limiter.Tidy(now)
	stats := a.limiter.Stats(now)
	load, _ := a.member.Measure(&stats, now)
	load, changed := a.member.Report(load, a.limiter, &stats, now)
	if !changed && a.started {
		return
	}
	a.started = true
	f.w.result.Reports++
	f.w.at(now+etcdDelay, func() {
		f.revision++
		a.stored, a.revision = load, f.revision
		a.member.Reported(load, f.revision)
	})
}

func (f *fleet) tally() (t adaptive.Tally) {
	for i := range f.w.serving {
		t.Add(f.agents[i].stored, f.agents[i].revision)
	}
	return t
}

func (f *fleet) control(now time.Duration) {
	entries := make([]adaptive.Entry, f.w.serving)
	for i := range entries {
		entries[i] = adaptive.Entry{Agent: strconv.Itoa(i), Load: f.agents[i].stored, Revision: f.agents[i].revision}
	}
	in := adaptive.Input{Readings: f.readings, Fleet: f.books.Count(&f.published, entries, adaptive.Roll{Live: len(entries)}, now)}
	next := f.published
	if f.law != nil {
		for name, measure := range f.measures {
			f.readings[name] = f.w.query(f.exporter, measure)
		}
		decision := f.law.Step(in, now)
		next, f.status.Reason, f.status.Signal = decision.Setting, string(decision.Reason), decision.Signal
	} else if f.policy.Shared() {
		next.Census = in.Fleet.Census
	}
	last := &f.published
	f.status.Acted = next.Rate != last.Rate || next.Burst != last.Burst || next.Budget != last.Budget
	if f.status.Acted || next.Census != last.Census {
		f.publish(next)
	}
}

// setMode edits the policy, as a change to the controller's file does.
func (f *fleet) setMode(mode policy.Mode) {
	f.policy.Mode = mode
	if f.law != nil {
		f.law.Update(f.policy)
	}
	next := f.published
	next.Policy.Mode = mode
	f.publish(next)
}

func (f *fleet) publish(s wire.Setting) {
	f.published = s
	f.revision++
	f.w.result.Writes++
	f.w.at(f.w.now+etcdDelay, func() {
		f.setting = s
		for i := range f.w.serving {
			a := &f.agents[i]
			if err := f.configure(a); err != nil {
				f.w.err = fmt.Errorf("the setting at %v: %w", f.w.now, err)
			}
			f.wake(a)
		}
	})
}

func (f *fleet) currentStatus() Status {
	s := f.status
	s.Limit, s.Budget = f.setting.Rate, time.Duration(f.setting.Budget).Seconds()
	if !f.policy.Shared() && f.policy.Key.IsZero() {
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
