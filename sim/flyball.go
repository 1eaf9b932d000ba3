package sim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

const (
	// etcdDelay is from a write until those who watch it have it.
	etcdDelay = 10 * time.Millisecond
	// latencySignal stands for p99 where there is no guard.
	latencySignal = "latency"
)

// Flyball is the shipped code: a limiter.Limiter and an adaptive.Member in each instance, and an
// adaptive.Law in the controller.
type Flyball struct {
	// Policy defaults to the scenario's.
	Policy *policy.Policy
	// NoGuard decides by the rate alone, as a gateway must. A p99 objective is then a signal
	// like any other, read from the service's own metrics.
	NoGuard bool
	// NoController leaves the rate and the guard's budget as they start.
	NoController bool
}

// fleet is Flyball at work.
type fleet struct {
	w        *World
	policy   policy.Policy
	checks   bool // the limiters never see requests finish
	agents   []agent
	law      *adaptive.Law // nil with no controller
	measures map[string]string
	readings map[string]adaptive.Reading
	revision int64
	// published is the controller's latest write, and setting what has reached the agents.
	published, setting policy.Setting
	status             Status
}

type agent struct {
	limiter *limiter.Limiter
	member  adaptive.Member
	queued  []*Request

	started  bool
	stored   policy.Load // in etcd
	revision int64
}

// Start implements Law.
func (c Flyball) Start(w *World) (Limiter, error) {
	f := &fleet{
		w: w, policy: *cmp.Or(c.Policy, &w.scenario.Policy), checks: c.NoGuard || w.scenario.Gateway,
		agents: make([]agent, len(w.instances)), measures: map[string]string{}, readings: map[string]adaptive.Reading{},
	}
	f.findSignals()
	if len(f.policy.Schedule) > 0 {
		w.note("the policy's schedule is not followed: a simulation has no date")
	}
	w.prometheus.queues = f.policy.Queue.Size > 0
	f.setting = f.policy.Start()
	if f.policy.Shared() {
		f.setting.Census.Agents = w.serving // the fleet was there before its load
	}
	f.published = f.setting
	for i := range f.agents {
		a := &f.agents[i]
		a.member.Reported(policy.Load{}, 0)
		var err error
		if a.limiter, err = limiter.New(a.member.Params(f.setting, policy.Override{}, 0), 0); err != nil {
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
		delete(f.measures, policy.SignalP99)
		f.measures[latencySignal] = policy.SignalP99
	}
}

func (w *World) note(format string, args ...any) {
	w.result.Notes = append(w.result.Notes, fmt.Sprintf(format, args...))
}

func (f *fleet) measure(a *agent, now time.Duration) {
	a.limiter.Tidy(now)
	stats := a.limiter.Stats(now)
	load, changed := a.member.Measure(&stats, now)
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
	in := adaptive.Input{Readings: f.readings, Fleet: f.tally()}
	next := f.published
	if f.law != nil {
		for name, measure := range f.measures {
			f.readings[name] = f.w.Read(measure)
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

func (f *fleet) publish(s policy.Setting) {
	f.published = s
	f.revision++
	f.w.result.Writes++
	f.w.at(f.w.now+etcdDelay, func() {
		f.setting = s
		for i := range f.w.serving {
			a := &f.agents[i]
			if err := a.limiter.Swap(a.member.Params(s, policy.Override{}, 0), f.w.now); err != nil {
				f.w.err = fmt.Errorf("the setting at %v: %w", f.w.now, err)
			}
			f.wake(a)
		}
	})
}

func (f *fleet) Admit(r *Request, now time.Duration) bool {
	a := &f.agents[r.Instance]
	req := limiter.Request{Key: f.policy.Key.Spell(r.arrival.Key), Cost: r.arrival.Cost, MaxWait: cmp.Or(f.w.scenario.Clients.Timeout, limiter.Forever)}
	var v limiter.Verdict
	if f.checks {
		v = a.limiter.Check(req, now)
	} else {
		r.ticket, v = a.limiter.Acquire(req, now)
	}
	switch {
	case r.ticket.Queued():
		r.held, a.queued = true, append(a.queued, r)
		f.w.instances[r.Instance].held++
		f.sleep(a, r, v.Wait)
	case v.Refused():
	case v.Wait > 0:
		r.held = true
		f.w.at(now+v.Wait, func() { f.w.admit(r) })
	default:
		if v.Shadowed != limiter.Admitted {
			f.w.result.Shadowed++
		}
		return true
	}
	return false
}

func (f *fleet) Done(r *Request, now time.Duration) {
	if !f.checks {
		a := &f.agents[r.Instance]
		a.limiter.Done(&r.ticket, now)
		f.wake(a)
	}
}

func (f *fleet) sleep(a *agent, r *Request, wait time.Duration) {
	r.serial++ // which cancels an earlier sleep
	serial := r.serial
	f.w.at(f.w.now+min(max(wait, 1), maxDuration), func() {
		if r.serial == serial {
			f.poll(a, r)
			f.wake(a)
		}
	})
}

// wake polls the queued requests that the limiter has signalled.
func (f *fleet) wake(a *agent) {
	for i := 0; i < len(a.queued); i++ {
		select {
		case <-a.queued[i].ticket.Wake():
			f.poll(a, a.queued[i])
			i = -1
		default:
			if f.policy.Key.IsZero() {
				return // there is one lane, and only its head is ever signalled
			}
		}
	}
}

func (f *fleet) poll(a *agent, r *Request) {
	v := a.limiter.Poll(&r.ticket, f.w.now)
	if r.ticket.Queued() {
		f.sleep(a, r, v.Wait)
		return
	}
	r.serial++
	i := slices.Index(a.queued, r)
	a.queued = slices.Delete(a.queued, i, i+1)
	f.w.instances[r.Instance].held--
	if v.Refused() {
		f.w.refuse(r)
	} else {
		f.w.at(f.w.now+v.Wait, func() { f.w.admit(r) })
	}
}

func (f *fleet) Status() Status {
	s := f.status
	s.Limit, s.Budget = f.setting.Rate, time.Duration(f.setting.Budget).Seconds()
	if !f.policy.Shared() && f.policy.Key.IsZero() {
		s.Limit *= float64(len(f.agents))
	}
	for i := range f.agents {
		l := f.agents[i].limiter
		if fixed, guard := float64(l.Params().Concurrency), l.Stats(f.w.now).GuardLimit; fixed > 0 && guard > 0 {
			s.InFlightCap += min(fixed, guard)
		} else {
			s.InFlightCap += fixed + guard
		}
	}
	return s
}
