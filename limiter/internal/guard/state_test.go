package guard

import (
	"testing"
	"time"
)

// calmEndpoint can finish 500 requests a second, and has long been offered 300.
func calmEndpoint() *endpoint {
	e := newEndpoint(10, 20*ms)
	e.offer(300, 10*time.Second)
	return e
}

// offerUntilProbing overloads the endpoint for longer than lies between routine probes.
func (e *endpoint) offerUntilProbing(t *testing.T) {
	t.Helper()
	for end := e.now + 2*routinely*gridTargets*target; e.state != Probing; e.offer(1000, ms) {
		if e.now > end {
			t.Fatal("no probe came")
		}
	}
}

func TestAnOverloadBeginsIsProbedAndEnds(t *testing.T) {
	e := calmEndpoint()
	e.is(t, "at 60% load", Calm, Headroom)
	lax := e.cap

	e.offer(1000, 2*time.Second)
	e.is(t, "at twice capacity", Overloaded, Queueing)
	if e.cap < 10 || e.cap >= lax {
		t.Errorf("the cap is %.1f, want it between the 10 workers and calm's %.1f", e.cap, lax)
	}

	e.offerUntilProbing(t)
	if e.cap >= 10 {
		t.Errorf("a probe's cap is %.1f, which is not under the 10 workers", e.cap)
	}
	e.offer(1000, target)
	e.is(t, "a target after the probe began", Overloaded, Queueing)

	e.offer(250, 2*time.Second)
	e.is(t, "at half load", Calm, Headroom)
}

func TestAProbeEndsWhenTrafficStops(t *testing.T) {
	e := calmEndpoint()
	e.offerUntilProbing(t)
	e.wait(time.Hour)
	if refused := e.burst(30); refused > 0 {
		t.Errorf("it refused %d of a burst an hour later", refused)
	}
	e.is(t, "an hour later", Calm, Headroom)
}

func TestShadowNeverTightensAndEnforcingDoes(t *testing.T) {
	e := calmEndpoint()
	e.Configure(Config{Target: target, Shadow: true}, e.now)
	if e.offer(1000, 2*time.Second) == 0 {
		t.Error("it counted no refusals at twice capacity")
	}
	e.is(t, "in shadow", Observing, Shadow)
	e.Configure(Config{Target: target}, e.now)
	e.offer(1000, 10*ms)
	if s := e.Status(e.now); s.State != Overloaded {
		t.Errorf("once enforced it is %v", s.State)
	}
}

func TestAQuietSpellIsNotAStandingQueue(t *testing.T) {
	e := calmEndpoint()
	e.wait(time.Hour)
	e.burst(150) // the last 50 are late, and all are done in a target and a half
	for range 15 {
		e.wait(e.work)
		if e.state != Calm {
			t.Fatalf("it is %v with %d of one burst left", e.state, e.inFlight)
		}
	}
}

func TestANewTargetIsNotJudgedByMissesOfTheOld(t *testing.T) {
	e := newEndpoint(10, 300*ms)
	e.offer(1, 10*time.Minute)
	e.is(t, "with a target under its latency", Calm, OutOfReach)
	e.Configure(Config{Target: target, Budget: target / 2}, e.now)
	e.is(t, "with a new budget", Calm, OutOfReach)
	e.Configure(Config{Target: time.Second}, e.now)
	e.is(t, "with a target that it meets", Calm, Headroom)
}

// A count that only ever shrinks by a factor sticks at a denormal number, which slows every answer.
func TestCountsOfLateAnswersFadeToZero(t *testing.T) {
	e := newEndpoint(10, 2*target)
	e.offer(1, 3*time.Second)
	e.wait(time.Second)
	e.work = ms
	e.offer(500, time.Minute)
	if e.late != 0 || e.service.baseline.missed != 0 {
		t.Errorf("30,000 answers later, late is %g and missed is %g", e.late, e.service.baseline.missed)
	}
}
