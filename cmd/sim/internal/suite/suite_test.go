package suite

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/flyball/flyball/cmd/sim/internal/rivals"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/sim"
)

func TestScenariosAreValidAndFeasible(t *testing.T) {
	testkit.Slow(t)
	if n := len(Scenarios()); n < 20 {
		t.Errorf("only %d scenarios", n)
	}
	names := map[string]bool{}
	for _, c := range append(Scenarios(), Random(100, 1)...) {
		if names[c.Name] {
			t.Errorf("%s: named twice", c.Name)
		}
		names[c.Name] = true
		if err := c.Validate(); err != nil {
			t.Errorf("%s: %v", c.Name, err)
		}
		if err := c.Policy.Validate(); err != nil {
			t.Errorf("%s: %v", c.Name, err)
		}
		if c.UnloadedP99() >= c.Objectives().P99 {
			t.Errorf("%s: p99 is %v with no load, against a target of %v", c.Name, c.UnloadedP99(), c.Objectives().P99)
		}
	}
}

// A weak reference would hide every law's losses.
func TestClairvoyantNearsCapacityAndKeepsObjectives(t *testing.T) {
	testkit.Slow(t)
	for _, c := range Scenarios() {
		if c.Name == "50000-per-second" || c.Name == "long-overload" {
			continue // slow, and no different in kind
		}
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			r, err := sim.Clairvoyant(t.Context(), &c.Scenario, sim.Options{Seed: 1, Points: 60})
			if err != nil {
				t.Fatal(err)
			}
			usable, bound := 1.0, 0.0
			if cpu := c.Objectives().CPU; cpu > 0 {
				usable = cpu
			}
			for _, p := range r.Timeline {
				bound += min(p.Offered, usable*p.Capacity) * p.Seconds
			}
			floor := 0.92
			if c.Name == "skewed" || c.Name == "bursts" {
				floor = 0.6 // the bound ignores that load is uneven, among instances or within a point
			}
			share := float64(r.Good) / bound
			t.Logf("%.3f of the bound, %d s over", share, r.ViolationSeconds)
			if share < floor || float64(r.ViolationSeconds) > 0.08*r.Seconds {
				t.Error("the reference is too weak")
			}
		})
	}
}

func small() Case {
	return newCase("small", "", pool(2, 4, 200*ms, 0.5), sec, hold(0.5, 30*sec), hold(3, 60*sec))
}

func TestCompare(t *testing.T) {
	contenders, err := Contenders()
	if err != nil {
		t.Fatal(err)
	}
	cpu, gateway := small(), small()
	cpu.Name, cpu.Policy.Adapt.CPU = "cpu", 0.7
	gateway.Name, gateway.Gateway = "gateway", true
	compare := func() *Report {
		report, err := Compare(t.Context(), []Case{small(), cpu, gateway}, contenders, Options{Seeds: 2})
		if err != nil {
			t.Fatal(err)
		}
		return report
	}
	report := compare()
	if !reflect.DeepEqual(report, compare()) {
		t.Error("two comparisons differ")
	}
	first, second := report.Scenarios[0].Laws["no-limit"], report.Scenarios[1].Laws["no-limit"]
	got := report.Laws[slices.IndexFunc(report.Laws, func(s Standing) bool { return s.Name == "no-limit" })]
	if got.LostGoodput != (first.LostGoodput+second.LostGoodput)/2 || *got.LatencyOnly != first || first.LostGoodput < 0.5 {
		t.Errorf("no-limit stands at %+v, from %+v and %+v", got, first, second)
	}
	if _, ran := report.Scenarios[2].Laws["netflix-vegas"]; ran {
		t.Error("a law that needs completions ran in a gateway")
	}
	if want := max(report.Scenarios[0].Gap.LostGoodput, report.Scenarios[1].Gap.LostGoodput); report.WorstGap.LostGoodput != want {
		t.Errorf("worst gap %+v, want %v", report.WorstGap, want)
	}
	var table strings.Builder
	if err := report.WriteTable(&table); err != nil || !strings.Contains(table.String(), "guard-off") {
		t.Errorf("table: %v\n%s", err, &table)
	}
}

func TestStoredTuningsFitTheKnobs(t *testing.T) {
	var stored Tunings
	if err := json.Unmarshal(tuningsFile, &stored); err != nil {
		t.Fatal(err)
	}
	for _, r := range rivals.All() {
		if len(stored.Rivals[r.Name]) != len(r.Knobs) {
			t.Errorf("%s: %v does not set its %d knobs; redo the search", r.Name, stored.Rivals[r.Name], len(r.Knobs))
		}
		for _, knob := range r.Knobs {
			if !slices.Contains(knob.Values, knob.First) || !slices.Contains(knob.Values, stored.Rivals[r.Name][knob.Name]) {
				t.Errorf("%s: the first or stored value of %s is not one of its values", r.Name, knob.Name)
			}
		}
	}
}

func TestTuneImprovesOnItsStart(t *testing.T) {
	testkit.Slow(t)
	static := rivals.All()[1]
	static.Knobs[0].First = 0.5
	tunings, err := Tune(t.Context(), []Case{small()}, []rivals.Rival{static}, nil)
	if err != nil {
		t.Fatal(err)
	}
	if rate := tunings.Rivals[static.Name]["rate_per_capacity"]; rate < 0.85 {
		t.Errorf("a static rate of %v of capacity was the best found", rate)
	}
}

func TestRandomDependsOnlyOnItsSeed(t *testing.T) {
	if !reflect.DeepEqual(Random(5, 7), Random(9, 7)[:5]) || reflect.DeepEqual(Random(1, 7)[0].Load, Random(1, 8)[0].Load) {
		t.Error("scenarios must be the same for one seed, and differ between two")
	}
}

type alternating struct {
	sim.Source
	mean time.Duration
	long bool
}

func (s *alternating) Next() (sim.Arrival, error) {
	a, err := s.Source.Next()
	if a.Work, s.long = s.mean/2, !s.long; s.long {
		a.Work *= 3
	}
	return a, err
}

func TestOverloadTakesItsTargetFromTheTrace(t *testing.T) {
	cases, err := Overload("t", 48, func(mean time.Duration) func(uint64) (sim.Source, error) {
		return func(seed uint64) (sim.Source, error) {
			return &alternating{Source: sim.Poisson([]sim.Phase{hold(48, time.Minute)}, seed), mean: mean}, nil
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	c := cases[2]
	if c.Name != "t-x3" || c.Capacity() < 15.9 || c.Capacity() > 16.1 || c.Objectives().P99 != 3*sec {
		t.Errorf("%s: %s", c.Name, c.Description)
	}
}
