package adaptive

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/reason"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
)

// calmService has met its p99 target for five minutes at 600/s.
func calmService(t *testing.T, p policy.Policy) *plant {
	service := newPlant(t, p, constant(0.05))
	service.offered, service.interval, service.window = 600, 5*sec, 12*sec
	service.run(5 * time.Minute)
	return service
}

func TestAVictimIsNeverCut(t *testing.T) {
	for name, guardAdmits := range map[string]float64{"its guard refuses nothing": 0, "its guard refuses half": 300} {
		for _, pol := range []policy.Policy{
			rateless(policy.Adapt{P99: target}),
			adapting(1000, policy.Adapt{P99: target}),
			adapting(400, policy.Adapt{P99: target, MaxRate: perSecond(400)}),
		} {
			p := calmService(t, pol)
			before := p.rate
			p.respond, p.capacity = constant(2), guardAdmits
			if cuts := count(p.run(time.Hour), reason.Cut); cuts > 0 || p.rate != before || p.last().Reason != reason.NotLoad {
				t.Errorf("%s: %d cuts, ending with: %v", name, cuts, p.last())
			}
		}
	}
}

func TestAVictimWithARateForEachKeyIsNeverCut(t *testing.T) {
	pol := adapting(10, policy.Adapt{P99: target})
	pol.Key, pol.Scope = policy.Source{Kind: policy.FromIP}, policy.Instance
	law := newLaw(pol, nil)
	for now := sec; now < time.Hour; now += sec {
		p99, admitted := 0.05, 600.0
		if now > 5*time.Minute {
			p99, admitted = 2, 300
		}
		in := evidence{readings: map[string]Reading{"p99": {Value: p99, Interval: sec}}}
		in.fleet.add(wire.Load{Offered: 600, Admitted: admitted}, 1)
		if d := law.step(in, now); d.Setting.Rate != 10 {
			t.Fatalf("at %v: %v", now, d)
		}
	}
}

func TestASuccessorKeepsTheBudgetOfAPolicyWithNoRate(t *testing.T) {
	p := rateless(policy.Adapt{P99: target})
	published := wire.Start(p)
	published.Budget = target / 2
	if got := newLaw(p, &published).step(evidence{}, 0).Setting; got.Budget != target/2 || got.HasRate() {
		t.Errorf("resumed with %+v", got)
	}
}

func TestATargetThatIsOutOfReachWhenIdleIsNeverCutFor(t *testing.T) {
	p := newPlant(t, rateless(policy.Adapt{P99: target}), constant(0.5))
	for _, p.offered = range []float64{10, 200} {
		if limited(p.run(time.Hour)) > 0 || p.last().Setting.Budget != target || !strings.Contains(p.last().String(), "out of reach") {
			t.Errorf("at %v/s: %v", p.offered, p.last())
		}
	}
	p.offered, p.capacity = 2000, 1000
	if limited(p.run(time.Hour)) > 0 {
		t.Errorf("under overload: %v", p.last())
	}
}

func TestTheRateHoldsP99WhereTheGuardsCannot(t *testing.T) {
	p := calmService(t, rateless(policy.Adapt{P99: target}))
	// Whenever the guards are all that limits it, the shared dependency has too long a queue.
	p.offered, p.capacity = 3000, 1000
	p.respond = func(admitted float64) float64 {
		if admitted >= p.capacity {
			return 1
		}
		return 0.05
	}
	p.run(2 * time.Minute)
	from := len(p.truth)
	for _, d := range p.run(time.Hour) {
		if d.Setting.Rate < 700 || d.Setting.Rate > 1100 {
			t.Fatalf("with a capacity of 1000/s: %v", d)
		}
	}
	if over := (mean(p.truth[from:]) - 0.05) / 0.95; over > 0.25 {
		t.Errorf("over its target %.0f%% of the time", 100*over)
	}
	p.offered = 600
	p.run(time.Minute)
	if !math.IsInf(p.rate, 1) {
		t.Errorf("a minute after the load fell: %v", p.last())
	}
}

func TestWithNoReadingARateIsRaisedOnlyOverAWorkingGuard(t *testing.T) {
	for name, c := range map[string]struct {
		adapt  policy.Adapt
		timed  []bool // by agent
		raised bool
	}{
		"guards at work":            {policy.Adapt{P99: target}, []bool{true, true}, true},
		"one agent is a gateway":    {policy.Adapt{P99: target}, []bool{true, false}, false},
		"another signal is missing": {policy.Adapt{P99: target, CPU: 0.8}, []bool{true, true}, false},
	} {
		law := newLaw(adapting(100, c.adapt), nil)
		var in evidence
		for _, timed := range c.timed {
			in.fleet.add(wire.Load{Offered: 500, Admitted: 50, Throttled: 450, Timed: timed}, 1)
		}
		law.step(in, 0)
		if d := law.step(in, sec); (d.Setting.Rate > 100) != c.raised {
			t.Errorf("%s: %v", name, d)
		}
	}
}
