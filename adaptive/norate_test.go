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

func rateless(a policy.Adapt) policy.Policy { return policy.Policy{Name: "p", Adapt: &a} }

// limitedByCPU is a service with no written rate, offered 1000/s, that reaches its target at 800/s.
func limitedByCPU(t *testing.T, a policy.Adapt) *plant {
	t.Helper()
	a.CPU = 0.8
	p := newPlant(t, rateless(a), func(admitted float64) float64 { return admitted / 1000 })
	p.offered = 1000
	p.run(time.Minute)
	if p.rate < 780 || p.rate > 800 {
		t.Fatalf("came to rest with: %v", p.last())
	}
	return p
}

func TestNoRateAppliesUntilASignalCallsForOne(t *testing.T) {
	for _, a := range []policy.Adapt{{CPU: 0.8}, {Queue: 0.8}, custom(0.8)} {
		p := newPlant(t, rateless(a), func(admitted float64) float64 { return admitted / 1000 })
		p.offered = 500
		if calm := p.run(time.Hour); limited(calm) > 0 || !strings.HasPrefix(p.last().String(), "No rate applies") {
			t.Errorf("%+v: at half load: %v", a, p.last())
		}
		p.offered = 1000
		for p.run(sec); math.IsInf(p.rate, 1) && p.now < time.Hour+5*sec; {
			p.run(sec)
		}
		if p.rate < 500 || p.rate > 800 || !strings.HasPrefix(p.last().String(), "Set a limit of") {
			t.Errorf("%+v: the first cut from 1000/s: %v", a, p.last())
		}
	}
}

func TestAPolicyWithNoTrafficIsGivenNoRate(t *testing.T) {
	for _, a := range []policy.Adapt{{P99: target}, {CPU: 0.8}, custom(0.1)} {
		p := newPlant(t, rateless(a), constant(1))
		if limited(p.run(time.Hour)) > 0 || p.last().Reason != reason.NotLoad {
			t.Errorf("%+v: %v", a, p.last())
		}
	}
}

func TestARateIsLiftedOnceItHasLongHeldNothingBack(t *testing.T) {
	for want, a := range map[float64]policy.Adapt{math.Inf(1): {}, 5000: {MaxRate: perSecond(5000)}} {
		p := limitedByCPU(t, a)
		p.run(time.Hour)
		if p.rate > 800 {
			t.Errorf("while it held demand back: %v", p.last())
		}
		p.offered = 300
		p.run(9 * time.Minute)
		if p.rate > 800 {
			t.Errorf("after nine quiet minutes: %v", p.last())
		}
		if lifts := count(p.run(time.Hour), reason.Lift); lifts != 1 || p.rate != want {
			t.Errorf("%d lifts, ending with: %v", lifts, p.last())
		}
	}
}

func TestARateThatDoesNotHelpIsTakenAway(t *testing.T) {
	p := newPlant(t, rateless(policy.Adapt{CPU: 0.8}), constant(0.95))
	p.offered = 800
	p.run(3 * time.Minute)
	if limited(p.run(time.Hour)) > 0 || p.last().Reason != reason.NotLoad {
		t.Errorf("ended with: %v", p.last())
	}
}

func TestWithItsSignalMissingARateEasesToNone(t *testing.T) {
	p := limitedByCPU(t, policy.Adapt{})
	before := p.rate
	p.others = map[string]Reading{"cpu": {Missing: "no series"}}
	p.run(Grace)
	if p.rate != before {
		t.Errorf("within the grace period: %v", p.last())
	}
	p.run(time.Minute)
	if math.Abs(p.rate/before-2) > 0.1 {
		t.Errorf("half way from %v/s: %v", before, p.last())
	}
	p.run(65 * sec)
	if limited(p.run(time.Hour)) > 0 || p.last().Reason != reason.NoData {
		t.Errorf("ended with: %v", p.last())
	}
}

func TestWithNoControllerAnAgentEasesToNoRate(t *testing.T) {
	p := rateless(policy.Adapt{CPU: 0.8})
	cut := wire.Start(p)
	cut.SetRate(200)
	var m Agent
	for orphaned, rate := range map[time.Duration]float64{0: 200, Grace: 200, Grace + time.Minute: 400, time.Hour: 0} {
		if got := m.params(Orders{Setting: &cut, Orphaned: orphaned}).Rule; got.Rate != rate || got.Unlimited != (rate == 0) {
			t.Errorf("after %v: %+v, want %v/s", orphaned, got, rate)
		}
		if got := m.params(Orders{Setting: new(wire.Start(p)), Orphaned: orphaned}).Rule; !got.Unlimited {
			t.Errorf("after %v with no rate: %+v", orphaned, got)
		}
	}
}

func TestAPinGivesARateToAPolicyWithNone(t *testing.T) {
	p := rateless(policy.Adapt{P99: target})
	var m Agent
	for _, rate := range []float64{0, 7} {
		if got := m.params(Orders{Setting: new(wire.Start(p)), Override: wire.Override{Pin: perSecond(rate)}, Orphaned: time.Hour}).Rule; got.Unlimited || got.Rate != rate {
			t.Errorf("pinned at %v/s: %+v", rate, got)
		}
	}
}

func TestASuccessorKeepsARateThatASignalCalledForAndLaterLiftsIt(t *testing.T) {
	p := limitedByCPU(t, policy.Adapt{})
	published := p.last().Setting
	p.law, p.offered = newLaw(published.Policy, &published), 300
	p.run(5 * time.Minute)
	if p.rate != published.Rate {
		t.Errorf("resumed from %v/s with: %v", published.Rate, p.last())
	}
	p.run(6 * time.Minute)
	if !math.IsInf(p.rate, 1) {
		t.Errorf("ended with: %v", p.last())
	}
}

func TestEditsThatAddOrRemoveTheRate(t *testing.T) {
	cpu := policy.Adapt{CPU: 0.8}
	floor, ceiling := policy.Adapt{CPU: 0.8, MinRate: perSecond(400)}, policy.Adapt{CPU: 0.8, MaxRate: perSecond(900)}
	for name, c := range map[string]struct {
		from, to   policy.Policy
		rate, want float64 // zero for none
	}{
		"added":                          {rateless(cpu), adapting(500, cpu), 0, 500},
		"added after a cut":              {rateless(cpu), adapting(500, cpu), 300, 500},
		"added at its floor":             {rateless(cpu), adapting(400, floor), 700, 400},
		"removed":                        {adapting(500, cpu), rateless(cpu), 500, 0},
		"removed after a cut":            {adapting(500, cpu), rateless(cpu), 300, 300},
		"a fixed rate gives way":         {policy.Policy{Name: "p", Rate: perSecond(500)}, rateless(cpu), 500, 0},
		"a floor is added":               {rateless(cpu), rateless(floor), 0, 0},
		"a floor is added after a cut":   {rateless(cpu), rateless(floor), 300, 400},
		"a ceiling is added":             {rateless(cpu), rateless(ceiling), 0, 900},
		"a ceiling is added after a cut": {rateless(cpu), rateless(ceiling), 300, 300},
		"a ceiling is removed":           {rateless(ceiling), rateless(cpu), 900, 0},
	} {
		published := wire.Start(c.from)
		published.SetRate(c.rate)
		got := newLaw(c.to, &published).step(evidence{}, 0).Setting
		if got.Rate != c.want || got.HasRate() != (c.want > 0) {
			t.Errorf("%s: the rate is %v/s, want %v/s", name, got.Rate, c.want)
		}
	}
}
