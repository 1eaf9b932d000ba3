package adaptive

import (
	"slices"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/reason"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
)

func TestANoisyQuantileAtHalfItsTargetIsNeverCutFor(t *testing.T) {
	p := newPlant(t, adapting(500, custom(1)), constant(0.5))
	p.offered, p.interval, p.window, p.noise = 100, 5*sec, 15*sec, 0.15
	if cuts := count(p.run(time.Hour), reason.Cut); cuts > 0 {
		t.Errorf("%d cuts, ending with: %v", cuts, p.last())
	}
}

func TestNoiseInAGaugeIsNotTakenForATrend(t *testing.T) {
	p := newPlant(t, adapting(500, custom(1)), constant(0.5))
	p.offered, p.interval, p.noise = 100, 5*sec, 0.1
	const samples = 720
	if cuts := count(p.run(samples*p.interval), reason.Cut); cuts > samples/100 {
		t.Errorf("%d cuts in %d samples at half the target", cuts, samples)
	}
}

func TestAReadingFromBeforeASurgeDoesNotRaiseTheRate(t *testing.T) {
	drain := 100.0
	p := newPlant(t, adapting(100, custom(2000)), backlog(&drain))
	p.offered, p.interval = 40, time.Minute
	p.run(10*time.Minute + sec)
	p.offered = 1000
	if rises(p.run(50*sec)) > 0 {
		t.Errorf("raised on a backlog that was read at 40/s: %v", p.last())
	}
}

func TestASignalMayCutWhileAnotherEases(t *testing.T) {
	objectives, value := custom(1), 0.5
	objectives.CPU = 0.8
	p := newPlant(t, adapting(100, objectives), func(float64) float64 { return value })
	p.signal, p.others = "s", map[string]Reading{"cpu": {Value: 0.1, Interval: sec}}
	p.run(time.Minute)
	p.others["cpu"] = Reading{Missing: "no series"}
	p.run(Grace + 10*sec)
	if p.last().Reason != reason.Easing {
		t.Fatal(p.last())
	}
	value = 5
	if count(p.run(3*sec), reason.Cut) == 0 {
		t.Errorf("at five times the target: %v", p.last())
	}
}

func TestCPUMayCutWhileAnotherSignalEases(t *testing.T) {
	value := 0.1
	p := newPlant(t, adapting(100, policy.Adapt{CPU: 0.5, Queue: 10}), func(float64) float64 { return value })
	p.window, p.others = 3*sec, map[string]Reading{"queue": {Value: 0, Interval: sec}}
	p.run(time.Minute)
	p.others["queue"] = Reading{Missing: "no series"}
	p.run(Grace + 10*sec)
	if p.last().Reason != reason.Easing {
		t.Fatal(p.last())
	}
	value = 1
	if count(p.run(4*sec), reason.Cut) == 0 {
		t.Errorf("at twice the target: %v", p.last())
	}
}

func TestCPUWithRoomIsRaisedBeforeItsWindowHasPassed(t *testing.T) {
	p := newPlant(t, adapting(100, policy.Adapt{CPU: 0.8}), func(admitted float64) float64 { return admitted / 1000 })
	p.interval, p.window, p.offered = 15*sec, 60*sec, 5000
	p.run(150 * sec)
	if p.rate < 600 {
		t.Errorf("reached %v/s of 800", p.rate)
	}
	if worst := p.worstError(0.8, 10*time.Minute); count(p.decisions, reason.Cut) > 0 {
		t.Errorf("it overshot, and was %.0f%% off", 100*worst)
	}
}

func TestAnEmptyBacklogSoonFindsNewCapacity(t *testing.T) {
	drain := 100.0
	p := newPlant(t, adapting(300, custom(5000)), backlog(&drain))
	p.interval, p.offered = 15*sec, 1000
	p.run(time.Hour)
	drain, p.offered = 300, 50
	p.run(10 * time.Minute)
	p.offered = 1000
	p.run(3 * time.Minute)
	if p.rate < drain {
		t.Errorf("reached %v/s of 300", p.rate)
	}
}

func TestBurstsAreGivenRoomThoughTheirMeanIsLow(t *testing.T) {
	law := newLaw(adapting(100, custom(1)), nil)
	in := evidence{readings: map[string]Reading{"s": {Value: 0.05, Interval: sec}}}
	in.fleet.add(wire.Load{Offered: 80, Admitted: 40, Throttled: 40}, 1)
	var d Decision
	for now := sec; now < time.Minute; now += sec {
		d = law.step(in, now)
	}
	if d.Setting.Rate <= 100 {
		t.Error(d)
	}
}

func TestCPUFromBeforeASurgeDoesNotRaiseTheRate(t *testing.T) {
	cpu := adapting(100, policy.Adapt{CPU: 0.8})
	p := newPlant(t, cpu, func(admitted float64) float64 { return admitted / 1000 })
	p.law, p.interval, p.window, p.offered = newLaw(cpu, new(wire.Start(cpu))), 15*sec, 60*sec, 10
	p.run(31 * sec)
	p.offered = 1000
	if rises(p.run(10*sec)) > 0 {
		t.Errorf("raised on CPU that was read at 10/s: %v", p.last())
	}
}

func TestASmoothedBacklogIsSeenComing(t *testing.T) {
	drain := 300.0
	p := newPlant(t, adapting(100, custom(20_000)), backlog(&drain))
	p.interval, p.window, p.offered = 15*sec, 60*sec, 5000
	p.run(time.Hour)
	if slices.Max(p.truth) > 22_000 {
		t.Errorf("it reached %v of 20000", slices.Max(p.truth))
	}
}

func TestANewLeaderDoesNotCutForABacklogThatIsDraining(t *testing.T) {
	for after := 20 * sec; after < 200*sec; after += 5 * sec {
		drain, orders := 300.0, adapting(300, custom(5000))
		p := newPlant(t, orders, backlog(&drain))
		p.interval, p.offered = 15*sec, 5000
		p.run(time.Hour)
		drain = -2000
		p.run(3 * sec)
		drain = 300
		p.run(after)
		p.law = newLaw(orders, new(p.last().Setting))
		if slices.ContainsFunc(p.run(10*time.Minute), func(d Decision) bool { return d.Setting.Rate < 140 }) {
			t.Errorf("taking over after %v, it went under half of what drains", after)
		}
	}
}

func TestADecisionSpeaksInThePolicysUnit(t *testing.T) {
	p := policy.Policy{Name: "p", Rate: policy.Rate{Count: 100, Period: time.Minute}}
	d := Decision{Setting: wire.Start(p), Previous: 2.5, Reason: reason.Cut, Signal: "s", Reading: Reading{Value: 2}, Target: 1}
	if want := "Cut from 150/m to 100/m: s is 2 against a target of 1."; d.String() != want {
		t.Errorf("got %q, want %q", d, want)
	}
}
