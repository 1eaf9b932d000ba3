package adaptive

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

// traffic feeds an Agent's meter random arrivals, as counts that no limiter has to produce.
type traffic struct {
	Agent
	random *rand.Rand
	now    time.Duration
}

func (m *traffic) run(rate float64, span time.Duration) (reports int) {
	for end := m.now + span; m.now < end; m.now += MeasureEvery {
		for at := m.random.ExpFloat64() / rate; at < MeasureEvery.Seconds(); at += m.random.ExpFloat64() / rate {
			m.meter.stats.Requests[limiter.Admitted]++
			m.meter.stats.Cost[limiter.Admitted]++
		}
		before := m.meter.level
		m.meter.measure(m.now)
		m.meter.load = m.meter.level
		if m.meter.level != before {
			reports++
		}
	}
	return reports
}

func TestSteadyTrafficIsSeldomReportedAndASurgeAtOnce(t *testing.T) {
	for _, rate := range []float64{2, 50, 1000} {
		m := traffic{random: rand.New(rand.NewPCG(1, 1))}
		m.run(rate, time.Minute)
		if reports := m.run(rate, time.Hour); reports > 20 {
			t.Errorf("%v/s: %d reports in an hour", rate, reports)
		}
		m.run(rate*10, 3*sec)
		if math.Abs(m.meter.load.Offered/rate/10-1) > 0.5 {
			t.Errorf("%v/s: reported %v after a tenfold surge", rate, m.meter.load.Offered)
		}
		m.run(0, time.Minute)
		if m.meter.load.Offered != 0 {
			t.Errorf("%v/s: reported %v when idle", rate, m.meter.load.Offered)
		}
	}
}

func TestSharesAddUpHoweverStaleTheCensus(t *testing.T) {
	for seed := range uint64(100) {
		r := rand.New(rand.NewPCG(seed, 1))
		p := policy.Policy{Rate: perSecond(1000)}
		setting, members := wire.Start(p), make([]Agent, 1+r.IntN(20))
		var revision int64
		for round := range 30 {
			var sum tally
			for i := range members {
				offered := float64(r.IntN(3) * r.IntN(300))
				load := wire.Load{Offered: offered, Admitted: offered * r.Float64()}
				revision++
				members[i].Stored(load, revision)
				sum.add(load, revision)
			}
			if round < 5 { // and then the controller dies
				setting.Census = sum.census
			}
			var all float64
			for i := range members {
				rate := members[i].params(Orders{Setting: &setting}).Rule.Rate
				all += rate
				if rate <= 0 {
					t.Fatalf("seed %d: a share of %v", seed, rate)
				}
			}
			if math.Abs(all-1000) > 1e-6 {
				t.Fatalf("seed %d, round %d: the shares add up to %v", seed, round, all)
			}
		}
	}
}

func TestWithNoControllerAnAgentHoldsAndThenEases(t *testing.T) {
	p := adapting(1000, policy.Adapt{CPU: 0.8})
	setting := wire.Start(p)
	setting.SetRate(200)
	var m Agent
	for orphaned, rate := range map[time.Duration]float64{0: 200, Grace: 200, Grace + time.Minute: 600, time.Hour: 1000} {
		if got := m.params(Orders{Setting: &setting, Orphaned: orphaned}).Rule.Rate; got != rate {
			t.Errorf("after %v: %v/s, want %v/s", orphaned, got, rate)
		}
	}
	if got := m.params(Orders{Setting: &setting, Override: wire.Override{Pin: perSecond(7), Shadow: true}, Orphaned: time.Hour}); got.Rule.Rate != 7 || !got.Shadow {
		t.Errorf("under an override: %+v", got)
	}
}

func TestAKeyedRedisPolicyFallsBackToAnEqualShare(t *testing.T) {
	p := policy.Policy{Name: "p", Rate: perSecond(10), Scope: policy.Redis, Key: policy.Source{Kind: policy.FromIP}}
	setting := wire.Start(p)
	setting.Census = wire.Census{Agents: 4, Demand: 1000, Revision: 1}
	var m Agent
	m.Stored(wire.Load{Offered: 900, Admitted: 900}, 1)
	if got := m.params(Orders{Setting: &setting, Override: wire.Override{Pin: perSecond(7)}}); got.Rule.Rate != 7 || got.Shared.Share != 0.25 {
		t.Errorf("got %+v, %+v", got.Rule, got.Shared)
	}
}

func TestTheEndOfATrickleOfRefusalsIsReported(t *testing.T) {
	m := traffic{random: rand.New(rand.NewPCG(1, 1))}
	for m.meter.load.Throttled == 0 && m.now < time.Minute {
		m.meter.stats.Cost[limiter.OverRate] += 0.1
		m.run(100, MeasureEvery)
	}
	if m.meter.load.Throttled == 0 {
		t.Fatal("the refusals were never reported")
	}
	m.run(100, 2*time.Minute)
	if m.meter.load.Throttled != 0 {
		t.Errorf("two minutes after the last refusal: %+v", m.meter.load)
	}
}

func TestOnlyAThrottledAgentWithAGuardAtWorkReportsTimed(t *testing.T) {
	for name, c := range map[string]struct {
		adapt              policy.Adapt
		throttled, latency float64
		want               bool
	}{
		"a guard at work":  {policy.Adapt{P99: target}, 100, 1, true},
		"not throttled":    {policy.Adapt{P99: target}, 0, 1, false},
		"behind a gateway": {policy.Adapt{P99: target}, 100, 0, false},
		"no guard":         {policy.Adapt{CPU: 0.8}, 100, 1, false},
	} {
		m, p := traffic{random: rand.New(rand.NewPCG(1, 1))}, adapting(100, c.adapt)
		m.params(Orders{Setting: new(wire.Start(p))})
		for range 10 {
			m.meter.stats.Cost[limiter.OverRate] += c.throttled
			m.meter.stats.Latency.Sum += c.latency
			m.run(100, MeasureEvery)
		}
		if m.meter.load.Offered == 0 || m.meter.load.Timed != c.want {
			t.Errorf("%s: %+v", name, m.meter.load)
		}
	}
}
