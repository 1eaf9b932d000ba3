package planning_test

import (
	"math"
	"testing"
	"time"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/planning"
	"github.com/flyball/flyball/internal/reason"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
)

// scaling steps a Recommender on a demand that a test edits.
type scaling struct {
	planning.Demand
	t           *testing.T
	recommender planning.Recommender
	now         time.Duration
}

func newScaling(t *testing.T, adapt policy.Adapt) *scaling {
	p := &policy.Policy{Name: "p", Rate: policy.Rate{Count: 1000, Period: time.Second}, Adapt: &adapt}
	return &scaling{t: t, Demand: planning.Demand{Policy: p, Agents: 10, Reason: reason.Steady}}
}

func (s *scaling) set(load wire.Load, signal string, value float64) {
	s.Load, s.Signal, s.Readings = load, signal, map[string]float64{signal: value}
}

func (s *scaling) expect(when string, after time.Duration, want int) {
	s.t.Helper()
	var got int
	for end := s.now + after; s.now < end; {
		s.now += planning.RecommendEvery
		got = s.recommender.Step(s.Demand, s.now)
	}
	if got != want {
		s.t.Errorf("%s: %d replicas, want %d", when, got, want)
	}
}

func TestReplicasFromCPU(t *testing.T) {
	s := newScaling(t, policy.Adapt{CPU: 0.8, MaxRate: policy.Rate{Count: 5000, Period: time.Second}})
	// A replica could do 100/s flat out, so it is planned for 68/s.
	s.set(wire.Load{Offered: 400, Admitted: 400}, "cpu", 0.4)
	s.expect("with room to spare", time.Minute, 6)
	s.Forecast = 1000
	s.expect("with a rise forecast", time.Minute, 15)
	s.Forecast = math.NaN()
	s.set(wire.Load{Offered: 3000, Admitted: 800, Throttled: 2200}, "cpu", 0.8)
	s.expect("while refusing", time.Minute, 45)
	s.Load.Offered, s.Load.Throttled = 9000, 8200
	s.expect("beyond max_rate", time.Minute, 74)
	s.Agents = 1
	s.set(wire.Load{Offered: 0.1, Admitted: 0.1}, "cpu", 0.02)
	s.expect("through an idle night", 8*time.Hour, 1)
	s.Forecast = 400
	s.expect("before the morning", time.Minute, 6)
}

func TestReplicasForAPolicyWithNoRate(t *testing.T) {
	s := newScaling(t, policy.Adapt{CPU: 0.8})
	s.Policy.Rate = policy.Rate{}
	s.set(wire.Load{Offered: 3000, Admitted: 800, Throttled: 2200}, "cpu", 0.8)
	s.expect("while refusing", time.Minute, 45)
}

func TestReplicasHoldWithoutDataOrUnderOverload(t *testing.T) {
	s := newScaling(t, policy.Adapt{CPU: 0.8})
	s.set(wire.Load{Offered: 2000, Admitted: 800, Throttled: 1200}, "cpu", 0.8)
	s.expect("throttled", time.Minute, 30)

	s.Load, s.Forecast = wire.Load{Offered: 100, Admitted: 100}, 1
	for name, reading := range map[string]adaptive.Reading{
		"failed": {Missing: "503"}, "NaN": {Value: math.NaN()}, "stale": {Value: 0.1, Age: time.Hour},
	} {
		s.Readings = adaptive.Values(map[string]adaptive.Reading{"cpu": reading})
		s.expect(name, time.Hour, 30)
	}
	s.Readings = nil
	s.expect("empty", time.Hour, 30)
	s.set(wire.Load{Offered: 900, Admitted: 900}, "cpu", 0.9)
	s.expect("over target, with a low forecast", time.Hour, 30)
	s.set(wire.Load{Offered: math.NaN()}, "cpu", 0.1)
	s.expect("with a load that is no number", time.Hour, 30)
	s.set(wire.Load{Offered: 100, Admitted: 100}, "cpu", 0.1)
	s.Agents = 0
	s.expect("with no reports", time.Hour, 30)
	s.Agents = 10
	s.expect("healthy again", time.Minute, 2)
}

func TestReplicasFromTheGuard(t *testing.T) {
	s := newScaling(t, policy.Adapt{P99: policy.Duration(time.Second)})
	s.set(wire.Load{Offered: 300, Admitted: 300}, "p99", 0.1)
	s.expect("before any limit was met", time.Hour, 10)
	s.Agents = 13
	s.expect("during a rollout", 5*time.Minute, 10)
	s.expect("once the fleet has stayed larger", 10*time.Minute, 13)
	s.Agents = 10
	s.set(wire.Load{Offered: 2000, Admitted: 1000}, "p99", 0.8)
	s.expect("shedding", time.Minute, 24)
	s.Agents = 24
	s.set(wire.Load{Offered: 2000, Admitted: 2000}, "p99", 0.2)
	s.expect("scaled up", time.Hour, 24)

	s.set(wire.Load{Offered: 2000, Admitted: 1200}, "p99", 0.8)
	s.expect("while each replica is half as fast", 10*time.Minute, 48)
	s.Agents = 48
	s.set(wire.Load{Offered: 2000, Admitted: 2000}, "p99", 0.2)
	s.expect("hours later", 6*time.Hour, 24)
}

func TestReplicasDoNotRunAwayOnASharedLimit(t *testing.T) {
	s := newScaling(t, policy.Adapt{Signals: []policy.Signal{{Name: "database", Query: "q", Target: 1}}})
	s.Reason = reason.AtTarget
	s.set(wire.Load{Offered: 2000, Admitted: 1000, Throttled: 1000}, "database", 0.95)
	s.expect("at the limit", time.Minute, 24)
	s.Agents = 24
	for range 20 {
		s.Reason = reason.AtTarget
		s.expect("once more replicas have not helped", time.Minute, 24)
		s.Reason = reason.Raise
		s.expect("while the law probes", 10*time.Second, 24)
	}
}
