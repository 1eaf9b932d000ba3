package adaptive

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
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
	for at := time.Duration(0); at < span; at += MeasureEvery {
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
		for _, moveEvery := range []time.Duration{MeasureEvery, 5 * time.Second} {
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
		v.follow(trouble)
		if v.shown != guardRecord(trouble) {
			t.Errorf("%+v shows as %+v", trouble, v.shown)
		}
		for range 100 {
			if changes := v.play(5*time.Second, always(calm)) + v.play(time.Second, always(trouble)); changes > 0 {
				t.Fatalf("a lull in %+v was news", trouble)
			}
		}
		v.play(10*time.Second, always(calm))
		if v.shown != guardRecord(calm) {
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
		{limiter.GuardStatus{Cap: 40, State: limiter.GuardObserving}, MeasureEvery},
		{limiter.GuardStatus{}, MeasureEvery},
	} {
		var v guardView
		v.follow(from)
		v.play(c.within, always(c.to))
		if v.shown != guardRecord(c.to) {
			t.Errorf("%v after %+v, it shows %+v", c.within, c.to, v.shown)
		}
		v.play(10*time.Second, always(from))
		if v.shown != guardRecord(from) {
			t.Errorf("10s after the end of %+v, it shows %+v", c.to, v.shown)
		}
	}
}

// guardedAgent follows a policy with a p99 objective, and is stepped as its time passes.
type guardedAgent struct {
	*Agent
	now  time.Duration
	busy bool
}

func newGuardedAgent(t *testing.T) *guardedAgent {
	a := &guardedAgent{Agent: NewAgent(nil, 0)}
	if _, err := a.Follow(Orders{Setting: new(wire.Start(adapting(1000, policy.Adapt{P99: policy.Duration(sec)})))}, 0); err != nil {
		t.Fatal(err)
	}
	return a
}

func (a *guardedAgent) offer(pause, span time.Duration) {
	for end := a.now + span; a.now < end; a.wait(pause) {
		ticket, _ := a.limiter.Acquire(limiter.Request{}, a.now)
		a.limiter.Done(&ticket, a.now)
		a.busy = true
	}
}

func (a *guardedAgent) wait(span time.Duration) {
	for at := a.now.Truncate(MeasureEvery) + MeasureEvery; at <= a.now+span; at += MeasureEvery {
		a.Step(a.busy, at)
		a.busy = false
	}
	a.now += span
}

func TestGuardAndLoadComeToRestWhenTrafficStops(t *testing.T) {
	a := newGuardedAgent(t)
	// The last measurement is a small one, which is no evidence of any change in the load.
	a.offer(10*time.Millisecond, 20*sec)
	a.offer(MeasureEvery, 20*sec)
	a.wait(2 * sec)
	a.meter.stats.Guard.State = limiter.GuardOverloaded // as an overload would leave it
	a.wait(sec)
	if state, load := a.Guard().State, a.meter.load; state != "overloaded" || load.Offered == 0 {
		t.Errorf("3s after the traffic: %s, %+v", state, load)
	}
	a.wait(4 * sec)
	if state, load := a.Guard().State, a.meter.load; state != "calm" || load != (wire.Load{}) {
		t.Errorf("7s after the traffic: %s, %+v", state, load)
	}
	if atRest, busy := a.DescribeGuard(a.meter.stats.Guard, false), a.DescribeGuard(a.meter.stats.Guard, true); atRest.State != "calm" || busy.State != "overloaded" {
		t.Errorf("described as %+v, and as %+v once a request has come", atRest, busy)
	}
	a.wait(time.Minute)
	if !a.Idle() {
		t.Error("still not idle after a minute")
	}
}

func TestTrickleIsNotTakenForAStop(t *testing.T) {
	a := newGuardedAgent(t)
	for range 20 {
		a.offer(15*sec, 15*sec)
		if a.meter.stopped() {
			t.Error("a gap of 15s was taken for a stop")
		}
	}
}
