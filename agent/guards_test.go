package agent

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/limiter"
)

func guardReason(t *testing.T, label string) limiter.GuardReason {
	t.Helper()
	all := limiter.GuardReasons()
	i := slices.IndexFunc(all, func(r limiter.GuardReason) bool { return r.String() == label })
	if i < 0 {
		t.Fatalf("the guard has no reason %s", label)
	}
	return all[i]
}

func routineReasons() []limiter.GuardReason {
	return slices.DeleteFunc(limiter.GuardReasons(), func(r limiter.GuardReason) bool {
		return r.String() == wire.GuardNeighbour || r.String() == wire.GuardOutOfReach
	})
}

// play returns how many times the view changed.
func (v *guardView) play(span time.Duration, status func(at time.Duration) limiter.GuardStatus) (changes int) {
	for at := time.Duration(0); at < span; at += adaptive.MeasureEvery {
		before := v.shown
		v.follow(status(at))
		if v.shown != before {
			changes++
		}
	}
	return changes
}

func always(status limiter.GuardStatus) func(time.Duration) limiter.GuardStatus {
	return func(time.Duration) limiter.GuardStatus { return status }
}

func TestSteadyGuardIsSeldomNews(t *testing.T) {
	for _, state := range []limiter.GuardState{limiter.GuardCalm, limiter.GuardOverloaded} {
		for _, moveEvery := range []time.Duration{adaptive.MeasureEvery, 5 * time.Second} {
			random, reasons := rand.New(rand.NewPCG(1, 2)), routineReasons()
			var v guardView
			var status limiter.GuardStatus
			changes := v.play(time.Hour, func(at time.Duration) limiter.GuardStatus {
				if at%moveEvery == 0 {
					status = limiter.GuardStatus{
						State: state, Reason: reasons[random.IntN(2)],
						Cap: 10 + 10*random.Float64(), Baseline: time.Duration((30 + 10*random.Float64()) * float64(time.Millisecond)),
					}
				}
				if at%(20*time.Second) >= 18*time.Second {
					return limiter.GuardStatus{State: limiter.GuardProbing, Cap: 2}
				}
				return status
			})
			t.Logf("%v, moving every %v: %d changes in an hour", state, moveEvery, changes)
			if changes > 12 || v.shown.State != state.String() {
				t.Errorf("%v, moving every %v: %d changes in an hour, ending at %+v", state, moveEvery, changes, v.shown)
			}
		}
	}
}

func TestTroubleShowsAtOnceAndOutlastsALull(t *testing.T) {
	calm := limiter.GuardStatus{Cap: 40}
	for _, trouble := range []limiter.GuardStatus{
		{State: limiter.GuardOverloaded, Cap: 8},
		{State: limiter.GuardOverloaded, Reason: guardReason(t, wire.GuardNeighbour), Cap: 3},
		{Reason: guardReason(t, wire.GuardOutOfReach), Cap: 40},
	} {
		var v guardView
		v.follow(calm)
		if v.follow(trouble); v.shown != record(trouble) {
			t.Errorf("%+v shows as %+v", trouble, v.shown)
		}
		for range 100 {
			if changes := v.play(5*time.Second, always(calm)) + v.play(time.Second, always(trouble)); changes > 0 {
				t.Fatalf("a lull in %+v was news", trouble)
			}
		}
		if v.play(10*time.Second, always(calm)); v.shown != record(calm) {
			t.Errorf("10s after %+v, it shows %+v", trouble, v.shown)
		}
	}
}

func TestLastingChangeShows(t *testing.T) {
	from := limiter.GuardStatus{Cap: 40}
	for _, c := range []struct {
		to     limiter.GuardStatus
		within time.Duration
	}{
		{limiter.GuardStatus{Cap: 10}, 5 * time.Second},
		{limiter.GuardStatus{Cap: 40, Baseline: time.Millisecond}, 5 * time.Second},
		{limiter.GuardStatus{Cap: 40, Reason: routineReasons()[1]}, 5 * time.Second},
		{limiter.GuardStatus{Cap: 2, State: limiter.GuardProbing}, 10 * time.Second},
		{limiter.GuardStatus{Cap: 40, State: limiter.GuardObserving}, adaptive.MeasureEvery},
		{limiter.GuardStatus{}, adaptive.MeasureEvery},
	} {
		var v guardView
		v.follow(from)
		if v.play(c.within, always(c.to)); v.shown != record(c.to) {
			t.Errorf("%v after %+v, it shows %+v", c.within, c.to, v.shown)
		}
		if v.play(10*time.Second, always(from)); v.shown != record(from) {
			t.Errorf("10s after the end of %+v, it shows %+v", c.to, v.shown)
		}
	}
}

func TestGuardAndLoadComeToRestWhenTrafficStops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := startWith(t, "name: p, rate: 1000/s, adapt: {p99: 1s}")
		l := a.Limiter("p")
		// The last measurement is a small one, which is no evidence of any change in the load.
		for _, pause := range []time.Duration{10 * time.Millisecond, 500 * time.Millisecond} {
			for end := time.Now().Add(20 * time.Second); time.Now().Before(end); time.Sleep(pause) {
				mustAcquire(t, l, Request{}).Done()
			}
		}
		time.Sleep(2 * time.Second)
		a.mu.Lock()
		l.meter.stats.Guard.State = limiter.GuardOverloaded // as an overload would leave it
		a.mu.Unlock()
		shown := func(after time.Duration) (string, wire.Load) {
			time.Sleep(after)
			a.mu.Lock()
			defer a.mu.Unlock()
			return a.guards().ByPolicy["p"].State, l.meter.load
		}
		if state, load := shown(time.Second); state != "overloaded" || load.Offered == 0 {
			t.Errorf("3s after the traffic: %s, %+v", state, load)
		}
		if state, load := shown(4 * time.Second); state != "calm" || load != (wire.Load{}) {
			t.Errorf("7s after the traffic: %s, %+v", state, load)
		}
		a.wantMetrics(`flyball_guard_state{policy="p",state="calm"} 1`, `flyball_guard_state{policy="p",state="overloaded"} 0`)
	})
}

func TestTrickleIsNotTakenForAStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := startWith(t, "name: p, rate: 1000/s, adapt: {p99: 1s}")
		l := a.Limiter("p")
		for range 20 {
			mustAcquire(t, l, Request{}).Done()
			time.Sleep(15 * time.Second)
			a.mu.Lock()
			if l.meter.stopped() {
				t.Error("a gap of 15s was taken for a stop")
			}
			a.mu.Unlock()
		}
	})
}

func TestTooManyGuardsListsThoseInTrouble(t *testing.T) {
	a := &Agent{}
	for i := range 2 * wire.MaxGuards {
		l := &Limiter{name: fmt.Sprintf("p%03d", i)}
		l.meter.guard.follow(limiter.GuardStatus{Cap: 40})
		a.limiters = append(a.limiters, l)
	}
	last := a.limiters[len(a.limiters)-1]
	last.meter.guard.follow(limiter.GuardStatus{State: limiter.GuardOverloaded, Cap: 8})
	if got := a.guards().ByPolicy; len(got) != wire.MaxGuards || got[last.name].State != "overloaded" {
		t.Errorf("lists %d, with %+v for the overloaded one", len(got), got[last.name])
	}
}

func TestGuardFollowsItsPolicyWhileIdle(t *testing.T) {
	const guarded = "name: p, rate: 100/s, adapt: {p99: 1s}"
	c := startCluster(t, guarded, "name: plain, rate: 100/s")
	a := start(t, c.config())
	await := func(state string) {
		testserver.Eventually(t, "the state "+state, func() bool {
			agents, _, _ := c.store.ReadFleet(t.Context())
			return len(agents) == 1 && agents[0].Guards.ByPolicy["p"].State == state
		})
	}
	mustAcquire(t, a.Limiter("p"), Request{}).Done()
	mustAcquire(t, a.Limiter("plain"), Request{}).Done()
	await("calm")
	if all := c.Ctl("get", "--prefix", "/flyball/agents/"); strings.Contains(all, `"plain":{"state"`) {
		t.Errorf("a policy with no guard is listed:\n%s", all)
	}
	a.mu.Lock()
	for _, l := range a.limiters {
		l.meter.quiet, l.meter.awaited = sleepAfter, 0
	}
	a.mu.Unlock()
	c.publish(guarded + ", mode: shadow")
	await("observing")
	c.publish(guarded)
	await("calm")
	c.publish("name: p, rate: 100/s")
	await("")
}
