package sim

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/builtin"
	"github.com/flyball/flyball/policy"
)

func p99Policy(name string, target time.Duration) *policy.Policy {
	return &policy.Policy{Name: name, Rate: policy.Rate{Count: 1e4, Period: sec}, Adapt: &policy.Adapt{P99: policy.Duration(target)}}
}

// flooded is a steady service, beside an endpoint that is sent twice what four workers can finish.
func flooded(workers int) *Scenario {
	s := steady(40, 60*sec)
	s.Endpoints = []Endpoint{{
		Name: "export", Load: []Phase{{For: 60 * sec, Rate: 40}}, Work: []Work{{Mean: 200 * ms}},
		Workers: workers, Policy: p99Policy("export", 2*sec),
	}}
	return s
}

func TestEndpointsMeetOnlyOnSharedWorkers(t *testing.T) {
	alone, apart, shared := run(t, steady(40, 60*sec), Unlimited{}), run(t, flooded(2), Unlimited{}), run(t, flooded(0), Unlimited{})
	if got := apart.Endpoints[0]; got.Counts != alone.Counts || got.P99 != alone.P99 || got.ViolationSeconds != 0 {
		t.Errorf("beside a flood on other workers: %+v, and alone: %+v", got.Counts, alone.Counts)
	}
	if got := shared.Endpoints[0]; got.Offered != alone.Offered || got.Share(got.Good) > 0.05 {
		t.Errorf("beside a flood on the same workers: %+v", got.Counts)
	}
	main, export := apart.Endpoints[0], apart.Endpoints[1]
	if apart.Offered != main.Offered+export.Offered || apart.ViolationSeconds != export.ViolationSeconds || export.Endpoint != "export" {
		t.Errorf("the whole is %+v, of %+v and %+v", apart.Counts, main.Counts, export.Counts)
	}
	if _, err := Clairvoyant(t.Context(), flooded(0), Options{}); !errors.Is(err, ErrNoReference) {
		t.Errorf("the reference on shared workers: %v", err)
	}
}

func TestTheReferenceServesAllOfOneEndpointAndFillsTheOther(t *testing.T) {
	for seed := range uint64(seeds) {
		reference, err := Clairvoyant(t.Context(), flooded(2), Options{Seed: seed})
		if err != nil {
			t.Fatal(err)
		}
		offered := runSeed(t, steady(40, 60*sec), Unlimited{}, seed).Offered
		// The flood's workers finish 20 a second.
		near(t, "the reference's goodput", reference.Good, float64(offered)+20*60, 0.01)
	}
}

func TestEachPolicyHasItsOwnLimiterAndReading(t *testing.T) {
	s := flooded(2)
	s.Endpoints[0].Policy = &policy.Policy{Name: "export", Rate: policy.Rate{Count: 5, Period: sec}}
	r := run(t, s, Flyball{})
	near(t, "admitted under a policy of its own", r.Endpoints[1].Admitted, 60*5, 0.15)

	var w *World
	run(t, flooded(2), watcher(func(world *World) { w = world }))
	if quick, slow := w.Read(builtin.P99).Value, w.query(w.endpoints[1].exporter, builtin.P99).Value; quick > 0.3 || slow < 10 {
		t.Errorf("Prometheus gives a p99 of %v for the calm policy and %v for the flooded one", quick, slow)
	}

	s.Endpoints[0].Policy, s.Policy = nil, *s.Endpoints[0].Policy
	near(t, "admitted under one policy for both", run(t, s, Flyball{}).Admitted, 60*5, 0.15)
}

func TestAChangeAltersTheEndpointThatItNames(t *testing.T) {
	s := flooded(2)
	s.Changes = []Change{{Endpoint: "export", Workers: 8}}
	r := run(t, s, Unlimited{})
	if main, export := r.Endpoints[0].Timeline[9], r.Endpoints[1].Timeline[9]; main.Capacity != 100 || export.Capacity != 80 || r.ViolationSeconds > 0 {
		t.Errorf("capacities are %v and %v, with %d s over", main.Capacity, export.Capacity, r.ViolationSeconds)
	}
}

func TestShadowThenEnforceAndScoringFromATime(t *testing.T) {
	for _, law := range []Flyball{{}, {NoController: true}} {
		s := steady(80, 60*sec)
		s.Policy = policy.Policy{Name: "p", Rate: policy.Rate{Count: 10, Period: sec}, Mode: policy.Shadow}
		s.Changes = []Change{{At: 40 * sec, Mode: policy.Enforce}}
		r := run(t, s, law)
		near(t, "shadowed", r.Shadowed, 40*(80-10), 0.1)
		near(t, "refused", r.Refused, 20*(80-10), 0.1)

		s.ScoreFrom = 41 * sec
		r = run(t, s, law)
		if r.Shadowed != 0 || r.Seconds != 19 || len(r.Timeline) != 60 {
			t.Errorf("from 41s: %d shadowed in %v s, with %d points", r.Shadowed, r.Seconds, len(r.Timeline))
		}
		near(t, "offered from 41s", r.Offered, 19*80, 0.1)
	}
}

// exportedP99 runs Flyball, and gives what Prometheus says at the end.
func exportedP99(t *testing.T, s *Scenario, law Flyball) (*Result, float64) {
	t.Helper()
	spy := &spied{Law: law}
	return run(t, s, spy), spy.w.Read(builtin.P99).Value
}

type spied struct {
	Law
	w *World
}

func (s *spied) Start(w *World) (Limiter, error) {
	s.w = w
	return s.Law.Start(w)
}

func TestASlowClientsTimeIsItsOwn(t *testing.T) {
	s := steady(40, 60*sec)
	s.Clients = Clients{Timeout: sec, Retries: 1, Slow: SlowClients{Share: 0.25, Upload: sec, Download: 2 * sec}}
	r, plain := run(t, s, Unlimited{}), run(t, steady(40, 60*sec), Unlimited{})
	if r.Offered != plain.Offered || r.TimedOut > 0 || r.ViolationSeconds > 0 {
		t.Errorf("%+v, and %d s over", r.Counts, r.ViolationSeconds)
	}
	near(t, "p99", r.P99, plain.P99, 0.15)
	near(t, "the mean latency that a rival sees", meanLatency(t, s), 0.045+0.25*3, 0.1)
	_, exported := exportedP99(t, s, Flyball{})
	near(t, "the p99 that Flyball exports", exported, plain.P99, 0.25)
	_, exported = exportedP99(t, s, Flyball{NoGuard: true})
	if exported < 3 {
		t.Errorf("the service's own p99 is %v, though its clients take 3s", exported)
	}
}

func TestBadEndpointsAreNamed(t *testing.T) {
	for want, spoil := range map[string]func(*Scenario){
		"endpoints[0] name":       func(s *Scenario) { s.Endpoints[0].Name = MainEndpoint },
		"endpoints[0] load":       func(s *Scenario) { s.Endpoints[0].Load = nil },
		"endpoints[0] policy":     func(s *Scenario) { s.Endpoints[0].Policy.Name = s.Policy.Name },
		"clients slow share":      func(s *Scenario) { s.Clients.Slow = SlowClients{Share: 2, Upload: sec} },
		"clients slow: give":      func(s *Scenario) { s.Clients.Slow.Share = 0.5 },
		`none is called "report"`: func(s *Scenario) { s.Changes = []Change{{Endpoint: "report"}} },
		"shares the service's":    func(s *Scenario) { s.Changes = []Change{{Endpoint: "export", Workers: 1}} },
		"changes[0] mode":         func(s *Scenario) { s.Changes = []Change{{Mode: "off"}} },
		"score from":              func(s *Scenario) { s.ScoreFrom = time.Hour },
		"cores alone":             func(s *Scenario) { s.Service.RunQueue = &RunQueue{} },
		"a whole number":          func(s *Scenario) { s.Service.RunQueue, s.Service.Cores = &RunQueue{}, 0.5 },
	} {
		s := flooded(0)
		spoil(s)
		if err := s.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
