package adaptive

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
)

// midnight is the start of every window.
const midnight = 20_000 * 24 * time.Hour

// fleetModel is Agents and a Controller, joined by an etcd that has no delay of its own.
// Half of the agents measure just before the controller's tick, and half just after it.
type fleetModel struct {
	t        *testing.T
	random   *rand.Rand
	now      time.Duration
	skew     time.Duration // the wall clock has stepped by this much since the agents started
	setting  wire.Setting
	policy   *policy.Policy
	leader   *Controller
	agents   []*modelAgent
	started  int
	revision int64
	writes   int
	news     bool // since the last census
}

type modelAgent struct {
	*Agent        // nil until it has used the policy
	entry   Entry // its revision is zero until it has used the policy
	stirred bool
	cutOff  bool
}

func newFleet(t *testing.T, fields string, agents int, seed uint64) *fleetModel {
	t.Helper()
	policies, err := policy.Parse("test.yaml", []byte("policies: [{name: p, "+fields+"}]"))
	if err != nil {
		t.Fatal(err)
	}
	f := &fleetModel{
		t: t, random: rand.New(rand.NewPCG(seed, 1)), now: midnight, setting: wire.Start(policies[0]),
		policy: &policies[0], leader: NewController(nil), agents: make([]*modelAgent, agents),
	}
	for i := range f.agents {
		f.restart(i)
	}
	f.count()
	return f
}

// restart kills an agent, and starts another in its place.
func (f *fleetModel) restart(i int) {
	f.started++
	f.agents[i], f.news = &modelAgent{entry: Entry{Agent: fmt.Sprint(f.started)}}, true
}

// leave ends an agent as Close does.
func (f *fleetModel) leave(i int) {
	if a := f.agents[i]; a.Agent != nil {
		for range 2 {
			a.Leave(f.now - f.skew)
			f.store(a, a.Report())
			f.count()
		}
	}
	f.restart(i)
}

func (f *fleetModel) changeLeader() { f.leader, f.news = NewController(new(f.setting)), true }

func (f *fleetModel) allow(i int) bool {
	a := f.agents[i]
	if a.Agent == nil {
		a.Agent = NewAgent(nil, f.now-f.skew)
		f.enforce(a)
		f.store(a, wire.Load{})
	}
	a.stirred = true
	return a.limiter.Allow(f.now - f.skew)
}

func (f *fleetModel) enforce(a *modelAgent) {
	if _, err := a.Follow(Orders{Setting: new(f.setting), Skew: f.skew}, f.now-f.skew); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fleetModel) store(a *modelAgent, load wire.Load) {
	f.revision++
	f.writes++
	a.entry.Load, a.entry.Revision, f.news = load, f.revision, true
	a.Stored(load, f.revision)
	f.enforce(a)
}

func (f *fleetModel) count() {
	in := Input{Policy: f.policy, Live: len(f.agents)}
	for _, a := range f.agents {
		if a.cutOff {
			in.Lost = append(in.Lost, a.entry.Agent)
		} else if a.entry.Revision > 0 {
			in.Entries = append(in.Entries, a.entry)
		}
	}
	slices.Sort(in.Lost)
	setting := f.leader.Step(in, time.Unix(0, int64(f.now))).Setting
	f.news = false
	if reflect.DeepEqual(setting, f.setting) {
		return
	}
	f.setting = setting
	f.writes++
	for _, a := range f.agents {
		if a.Agent != nil && !a.cutOff {
			f.enforce(a)
		}
	}
}

func (f *fleetModel) measure(first int) (busy bool) {
	for i := first; i < len(f.agents); i += 2 {
		a := f.agents[i]
		if a.Agent == nil || !a.stirred && a.Idle() {
			continue
		}
		if a.Step(a.stirred, f.now-f.skew).Report {
			f.store(a, a.Report())
		}
		a.stirred, busy = false, true
	}
	return busy
}

// until runs the agents and the controller up to a time, skipping what is idle.
func (f *fleetModel) until(end time.Duration) {
	for next := f.now.Truncate(MeasureEvery) + MeasureEvery; next <= end; next += MeasureEvery {
		f.now = next
		busy := f.measure(0) || f.news
		if f.news && next%Tick == 0 {
			f.count()
		}
		if !f.measure(1) && !busy {
			break
		}
	}
	f.now = end
}

// offer sends evenly spaced requests, each to the agent that route picks given the part of span that has passed.
func (f *fleetModel) offer(requests int, span time.Duration, route func(part float64) int) (admitted int) {
	start := f.now
	for i := range requests {
		part := (float64(i) + 0.5) / float64(requests)
		f.until(start + time.Duration(part*float64(span)))
		if f.allow(route(part)) {
			admitted++
		}
	}
	f.until(start + span)
	return admitted
}

func (f *fleetModel) anywhere(float64) int { return f.random.IntN(len(f.agents)) }

// inTurn visits up to five agents.
func (f *fleetModel) inTurn(part float64) int { return int(part*5) % len(f.agents) }

// restarting is anywhere, during one rolling restart with a change of leader at each step.
func (f *fleetModel) restarting(end func(int)) func(float64) int {
	done := 0
	return func(part float64) int {
		for ; done < int(part*float64(len(f.agents)+1)); done++ {
			end(done)
			f.changeLeader()
		}
		return f.anywhere(part)
	}
}
