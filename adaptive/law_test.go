package adaptive

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/builtin"
	"github.com/flyball/flyball/internal/reason"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
)

const target = policy.Duration(200 * time.Millisecond)

func intervals() []time.Duration { return []time.Duration{sec, 5 * sec, 15 * sec, 60 * sec} }

func TestCPUSettlesAtItsTarget(t *testing.T) {
	for _, interval := range intervals() {
		for _, start := range []float64{100, 1000, 5000} {
			p := newPlant(t, adapting(start, policy.Adapt{CPU: 0.8}), func(admitted float64) float64 { return min(1, 0.1+admitted/1000) })
			p.interval, p.window, p.noise, p.offered = interval, builtin.RateWindow(interval), 0.01, 5000
			p.run(35 * interval)
			if worst := p.worstError(0.8, 100*interval); worst > 0.05 {
				t.Errorf("scraped every %v, from %v/s: %.0f%% off", interval, start, 100*worst)
			}
		}
	}
}

func TestNoiseAloneSeldomCutsTheRate(t *testing.T) {
	const runs = 200
	strayed := 0
	for seed := range uint64(runs) {
		p := newPlant(t, adapting(100, custom(70)), func(admitted float64) float64 { return 5 + admitted/10 })
		p.random, p.noise, p.offered = rand.New(rand.NewPCG(seed, 1)), 0.01, 3000
		p.run(40 * sec)
		if p.worstError(70, 200*sec) > 0.1 {
			strayed++
		}
	}
	if strayed > runs/20 {
		t.Errorf("the signal was at some time over 10%% from its target in %d runs of %d", strayed, runs)
	}
}

// Nobody tells the law whether a query is a level, like a database's CPU, or a running total.
func TestAnyQuerySettlesAtItsTarget(t *testing.T) {
	testkit.Slow(t)
	for _, interval := range intervals() {
		for _, start := range []float64{100, 1000, 3000} {
			t.Run(fmt.Sprintf("level/%v/%v", interval, start), func(t *testing.T) {
				p := newPlant(t, adapting(start, custom(70)), func(admitted float64) float64 { return 5 + admitted/10 })
				p.interval, p.noise, p.offered = interval, 0.01, 3000
				p.run(40 * interval)
				if worst := p.worstError(70, 200*interval); worst > 0.1 {
					t.Errorf("%.0f%% off", 100*worst)
				}
			})
			for _, seconds := range []float64{2, 20, 200} {
				t.Run(fmt.Sprintf("backlog of %vs/%v/%v", seconds, interval, start), func(t *testing.T) {
					drain := 500.0
					p := newPlant(t, adapting(start, custom(drain*seconds)), backlog(&drain))
					p.interval, p.offered = interval, 3000
					for _, drain = range []float64{500, 250} {
						p.run(100*interval + time.Duration(3*seconds)*sec)
						if worst := p.worstError(500*seconds, 100*interval); worst > 0.1 {
							t.Errorf("draining %v/s: %.0f%% off", drain, 100*worst)
						}
					}
				})
			}
		}
	}
}

func TestLatencyStuckAtTheTimeoutNeverRaisesTheLimit(t *testing.T) {
	p := newPlant(t, adapting(500, policy.Adapt{P99: target}), constant(5))
	decisions := p.run(200 * sec)
	if rises(decisions) > 0 || p.last().Reason != reason.NotLoad {
		t.Errorf("%d rises, ending with: %v", rises(decisions), p.last())
	}
	for _, d := range decisions {
		if d.Setting.Budget > target || d.Target != 0.2 {
			t.Fatalf("the budget is %v and the target %v", d.Setting.Budget, d.Target)
		}
	}
}

func TestALowStartReachesCapacityWithinTenTicks(t *testing.T) {
	p := newPlant(t, adapting(20, policy.Adapt{P99: target, MaxRate: perSecond(10_000)}), constant(0.05))
	p.offered, p.capacity = 6000, 2000
	p.run(10 * sec)
	if p.rate < 1600 {
		t.Errorf("reached %v/s", p.rate)
	}
	p.run(time.Minute)
	if p.rate < 2000 || p.rate > 4000 || p.last().Reason != reason.Guarding {
		t.Errorf("came to rest with: %v", p.last())
	}
}

func TestNothingWindsUpWhileDemandIsUnderTheLimit(t *testing.T) {
	for _, a := range []policy.Adapt{{P99: target}, {CPU: 0.8}, custom(1)} {
		p := newPlant(t, adapting(500, a), constant(0.01))
		p.offered = 300
		p.run(10 * time.Minute)
		if p.rate != 500 || p.last().Reason != reason.Steady {
			t.Errorf("%+v: %v", a, p.last())
		}
	}
}

func TestACutStartsFromWhatIsAdmittedAndWaitsToBeSeen(t *testing.T) {
	p := newPlant(t, adapting(10_000, policy.Adapt{CPU: 0.8}), constant(1))
	p.offered, p.interval, p.window = 1000, 15*sec, 60*sec
	p.run(15 * sec)
	if p.rate < 500 || p.rate > 800 {
		t.Errorf("the first cut: %v", p.last())
	}
	if decisions := p.run(60 * sec); count(decisions, reason.Settling) != len(decisions) {
		t.Error("the law acted before the window had seen its cut")
	}
	if count(p.run(15*sec), reason.Cut) != 1 {
		t.Error("no second cut once it had")
	}
}

func TestTheTightestSignalWins(t *testing.T) {
	a := custom(100)
	a.CPU, a.P99 = 0.8, target
	p := newPlant(t, adapting(1000, a), constant(0.01))
	p.others = map[string]Reading{"cpu": {Value: 0.9, Interval: sec}, "s": {Value: 150, Interval: sec}}
	if d := p.run(sec)[0]; d.Signal != "s" || d.Reason != reason.Cut || !strings.Contains(d.String(), "s is 150 against a target of 100") {
		t.Errorf("%s: %v", d.Reason, d)
	}
}

func TestAMissingSignalStopsRaisesButNotCuts(t *testing.T) {
	p := newPlant(t, adapting(1000, policy.Adapt{P99: target, CPU: 0.8}), constant(0.01))
	p.run(time.Minute)
	if p.rate != 1000 || p.last().Reason != reason.NoData || p.last().Signal != "cpu" {
		t.Errorf("with no cpu: %v", p.last())
	}
	p.respond, p.others = constant(math.NaN()), map[string]Reading{"cpu": {Value: 0.95, Interval: sec}}
	p.run(sec)
	if p.rate >= 1000 {
		t.Errorf("with no p99: %v", p.last())
	}
}

func TestFailedQueriesHoldAThrottleAndThenEase(t *testing.T) {
	for name, bad := range map[string]Reading{
		"error": {Missing: "503"}, "empty": {Missing: "no series"}, "NaN": {Value: math.NaN()}, "Inf": {Value: math.Inf(1)},
		"stale": {Value: 0.1, Age: time.Minute, Interval: 15 * sec},
	} {
		p := newPlant(t, adapting(1000, policy.Adapt{CPU: 0.8}), func(admitted float64) float64 { return admitted / 500 })
		p.run(time.Minute)
		throttled := p.rate
		p.others = map[string]Reading{"cpu": bad}
		if held := p.run(Grace); count(held, reason.NoData) != len(held) || p.rate != throttled {
			t.Errorf("%s: within the grace period: %v", name, p.last())
		}
		for _, d := range p.run(3 * time.Minute) {
			if d.Setting.Rate > d.Previous*1.05 {
				t.Fatalf("%s: jumped: %v", name, d)
			}
		}
		if p.rate != 1000 {
			t.Errorf("%s: eased to %v", name, p.rate)
		}
		p.others = nil
		p.run(time.Minute)
		if math.Abs(p.rate/throttled-1) > 0.05 {
			t.Errorf("%s: control did not resume: %v", name, p.last())
		}
	}
}

func TestEasingGoesAheadWhenAnotherSignalHasRoom(t *testing.T) {
	p := newPlant(t, adapting(1000, policy.Adapt{CPU: 0.8, Queue: 10}), constant(0.1))
	p.others = map[string]Reading{"queue": {Value: 50, Interval: sec}}
	p.run(sec)
	p.others, p.offered = nil, 100
	p.run(10 * time.Minute)
	if p.rate != 1000 {
		t.Errorf("ended with: %v", p.last())
	}
}

func TestASpikeAtStartUpIsSoonForgotten(t *testing.T) {
	p := newPlant(t, adapting(50, custom(0.2)), constant(1))
	p.interval, p.window = 5*sec, 20*sec
	p.run(5 * sec)
	p.respond = constant(0.055)
	p.run(3 * time.Minute)
	if p.rate < 100 {
		t.Errorf("three minutes later: %v", p.last())
	}
}

func TestSheddingStopsWhenItDoesNotHelp(t *testing.T) {
	p := newPlant(t, adapting(1000, policy.Adapt{CPU: 0.8}), constant(0.95))
	p.offered = 800
	p.run(3 * time.Minute)
	if decisions := p.run(time.Hour); count(decisions, reason.NotLoad) != len(decisions) || p.rate != 1000 {
		t.Errorf("ended with: %v", p.last())
	}
}

func TestAnUnreachableP99IsGivenUpOn(t *testing.T) {
	p := newPlant(t, adapting(1000, policy.Adapt{P99: target}), func(admitted float64) float64 { return 0.3 + admitted/2000 })
	p.offered, p.capacity = 800, 600
	p.run(10 * time.Minute)
	if decisions := p.run(time.Hour); count(decisions, reason.NotLoad) != len(decisions) || p.rate < 800 {
		t.Errorf("ended with: %v", p.last())
	}
}

func TestAStuckBacklogIsNotMistakenForSomethingElse(t *testing.T) {
	var drain float64
	p := newPlant(t, adapting(1000, custom(1000)), backlog(&drain))
	if decisions := p.run(time.Hour); count(decisions, reason.NotLoad) > 0 || p.last().Reason != reason.AtMin {
		t.Errorf("%d ticks of not shedding, ending with: %v", count(decisions, reason.NotLoad), p.last())
	}
}

func TestTheBudgetIsTrimmedAndRestored(t *testing.T) {
	p := newPlant(t, adapting(1000, policy.Adapt{P99: target}), constant(0.22))
	p.capacity, p.window = 700, 10*sec
	if trims := count(p.run(10*sec), reason.Trim); trims != 1 || p.last().Setting.Budget >= target || p.rate != 1000 {
		t.Errorf("%d trims on one window: %v", trims, p.last())
	}
	p.respond = constant(0.1)
	p.run(time.Minute)
	if p.last().Setting.Budget != target {
		t.Errorf("the budget stayed at %v", p.last().Setting.Budget)
	}
}

func TestAnOverrideFreezesTheLaw(t *testing.T) {
	p := newPlant(t, adapting(1000, policy.Adapt{CPU: 0.8}), constant(1))
	p.override, p.window = wire.Override{Shadow: true}, 10*sec
	if decisions := p.run(time.Hour); count(decisions, reason.Overridden) != len(decisions) {
		t.Errorf("ended with: %v", p.last())
	}
	p.override = wire.Override{}
	p.run(10 * sec)
	if p.rate != 1000 {
		t.Errorf("cut on evidence from the override: %v", p.last())
	}
}

func TestASuccessorResumesAndAnEditedRateRestarts(t *testing.T) {
	p := adapting(1000, policy.Adapt{CPU: 0.8, P99: target})
	published := wire.Start(p)
	published.SetRate(300)
	published.Budget = target / 2
	law := newLaw(p, &published)
	hot := evidence{readings: map[string]Reading{"cpu": {Value: 1, Window: time.Minute, Interval: 15 * sec}}}
	if s := law.step(hot, time.Hour).Setting; s.Rate != 300 || s.Budget != target/2 {
		t.Errorf("resumed at %v/s and %v", s.Rate, s.Budget)
	}
	for _, edit := range []struct {
		policy policy.Policy
		rate   float64
	}{
		{adapting(1000, policy.Adapt{CPU: 0.7}), 300},
		{adapting(1000, policy.Adapt{CPU: 0.7, MinRate: perSecond(400)}), 400},
		{adapting(2000, policy.Adapt{CPU: 0.7}), 2000},
		{adapting(500, policy.Adapt{CPU: 0.7, MaxRate: perSecond(500)}), 500},
		{adapting(2000, policy.Adapt{CPU: 0.7}), 500},
	} {
		law.update(edit.policy)
		if s := law.step(hot, time.Hour).Setting; s.Rate != edit.rate {
			t.Errorf("after an edit the rate is %v, want %v", s.Rate, edit.rate)
		}
	}
}

func TestNoInputBreaksTheLaw(t *testing.T) {
	testkit.Slow(t)
	odd := []float64{0, -1, 1e-300, 0.1, 1, 50, 1e6, 1e308, math.NaN(), math.Inf(1), math.Inf(-1)}
	for seed := range uint64(1000) {
		r := rand.New(rand.NewPCG(seed, 1))
		a := custom(10)
		a.P99, a.CPU, a.MinRate, a.MaxRate = target, 0.8, perSecond(50), perSecond(5000)
		pol := adapting(500, a)
		p := newPlant(t, pol, constant(0.01))
		for range 300 {
			p.now += time.Duration(r.IntN(4)) * sec // zero-length ticks too
			in := evidence{readings: map[string]Reading{}}
			for _, s := range pol.Signals() {
				in.readings[s.Name] = Reading{Value: odd[r.IntN(len(odd))], Interval: time.Duration(r.IntN(2)) * sec}
			}
			in.fleet.add(wire.Load{Offered: odd[3+r.IntN(4)], Admitted: odd[2+r.IntN(5)], Throttled: float64(r.IntN(2))}, 1)
			d := p.law.step(in, p.now)
			if !(d.Setting.Rate >= 50 && d.Setting.Rate <= 5000) || d.Setting.Budget <= 0 || !slices.Contains(reason.All(), d.Reason) {
				t.Fatalf("seed %d: %+v", seed, d)
			}
			p.rate = d.Setting.Rate
		}
		p.signal, p.respond = "s", func(admitted float64) float64 { return admitted / 100 }
		p.others = map[string]Reading{"p99": {Value: 0.01, Interval: sec}, "cpu": {Value: 0.1, Interval: sec}}
		p.run(10 * time.Minute)
		if p.worstError(10, time.Minute) > 0.1 {
			t.Fatalf("seed %d: control did not resume: %v", seed, p.last())
		}
	}
}
