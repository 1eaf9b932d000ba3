package sim

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/flyball/flyball/policy"
)

// chatAt is a model server under a steady multiple of its capacity.
func chatAt(load float64, cache, batch int) *Scenario {
	s := &Scenario{
		Service: Service{Model: &Model{
			Step: 10 * time.Millisecond, Prefill: 20_000, Cache: cache, Batch: batch, Prompt: Tokens{1000, 0.8}, Output: Tokens{200, 0.8},
		}},
		Policy: policy.Policy{Name: "model", Adapt: &policy.Adapt{FirstToken: policy.Duration(700 * time.Millisecond)}},
	}
	s.Load = []Phase{{For: 20 * time.Minute, Rate: load * s.Capacity()}}
	return s
}

func runOnce(t *testing.T, s *Scenario, law Law) *Result {
	t.Helper()
	r, err := Run(t.Context(), s, law, Options{Seed: 1})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestAModelFinishesWhatItsFormulaSays(t *testing.T) {
	for bound, s := range map[string]*Scenario{"batch": chatAt(1.5, 1e6, 16), "cache": chatAt(1.5, 60_000, 512)} {
		s.Deadline = time.Hour
		if rate := float64(runOnce(t, s, Unlimited{}).Good) / s.Duration().Seconds(); math.Abs(rate/s.Capacity()-1) > 0.1 {
			t.Errorf("bound by its %s, it finishes %.2f/s, and the formula gives %.2f/s", bound, rate, s.Capacity())
		}
	}
	idle := chatAt(0.01, 1e6, 16)
	idle.Service.Model.Prompt = Tokens{Mean: 5000}
	if got := runOnce(t, idle, Unlimited{}).P50; math.Abs(got/0.28-1) > 0.05 {
		t.Errorf("three steps and 5000 tokens took %.3fs", got)
	}
}

func TestFirstTokenProtectsAModelAndP99DoesNot(t *testing.T) {
	s := chatAt(3, 400_000, 64)
	s.Changes = []Change{{At: 10 * time.Minute, Batch: 16}}
	reference, err := Clairvoyant(t.Context(), s, Options{Seed: 1})
	if err != nil {
		t.Fatal(err)
	}
	if r := runOnce(t, s, Flyball{}); r.P99 > 0.7 || r.Lost(reference) > 0.05 {
		t.Errorf("p99 is %.2fs, and %.1f%% is lost", r.P99, 100*r.Lost(reference))
	}
	s.Policy.Adapt = &policy.Adapt{P99: s.Policy.Adapt.FirstToken}
	if r := runOnce(t, s, Flyball{}); r.Refused > 0 || !strings.Contains(strings.Join(r.Notes, " "), "use first_token") {
		t.Errorf("under p99, %d were refused, with the notes %q", r.Refused, r.Notes)
	}
}

func TestATargetThatAnIdleModelMissesRefusesLittle(t *testing.T) {
	s := chatAt(0.4, 400_000, 128)
	s.Policy.Adapt.FirstToken = policy.Duration(s.UnloadedP99() / 2)
	if r := runOnce(t, s, Flyball{}); r.Share(r.Refused) > 0.02 {
		t.Errorf("%.1f%% refused", 100*r.Share(r.Refused))
	}
}

func TestAModelGoesWithNoOtherKindOfService(t *testing.T) {
	s := chatAt(1, 400_000, 64)
	s.Service.Workers, s.Changes = 4, []Change{{Cores: 2}}
	if err := s.Validate(); err == nil || !strings.Contains(err.Error(), "service model:") || !strings.Contains(err.Error(), "changes[0]") {
		t.Errorf("got %v", err)
	}
}
