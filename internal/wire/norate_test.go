package wire_test

import (
	"testing"
	"time"

	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
)

func onePolicy(t *testing.T, fields string) policy.Policy {
	t.Helper()
	policies, err := parse("policies: [{name: a, " + fields + "}]")
	if err != nil {
		t.Fatal(err)
	}
	return policies[0]
}

func TestAPolicyWithNoRateStartsWithNoneUnlessItHasAMaxRate(t *testing.T) {
	for fields, want := range map[string]struct {
		rate   float64
		bounds string
	}{
		"adapt: {p99: 200ms}":                                {0, "1/m or more"},
		"adapt: {cpu: 80%, min_rate: 5/s}, concurrency: 4":   {0, "5/s or more"},
		"adapt: {queue: 5}, scope: instance":                 {0, "1/m or more"},
		"adapt: {p99: 1s}, queue: {size: 10, timeout: 50ms}": {0, "1/m or more"},
		"adapt: {p99: 200ms, max_rate: 600/m}":               {10, "1/m to 600/m"},
	} {
		p := onePolicy(t, fields)
		stored, err := wire.Decode[wire.Setting](encode(t, wire.Start(p)))
		if err != nil {
			t.Fatalf("%s: %v", fields, err)
		}
		rule := stored.Params(1).Rule
		if stored.HasRate() != (want.rate > 0) || rule.Unlimited == stored.HasRate() || rule.Rate != want.rate {
			t.Errorf("%s: starts with %+v, want %v/s", fields, rule, want.rate)
		}
		if got := p.DescribeBounds(); got != want.bounds {
			t.Errorf("%s: the bounds are %s, want %s", fields, got, want.bounds)
		}
	}
}

func TestARateThatASignalCalledForIsSharedAndFindsNoCostTooLarge(t *testing.T) {
	p := onePolicy(t, "adapt: {cpu: 80%}")
	setting := wire.Start(p)
	setting.SetRate(100)
	if rule := setting.Params(0.25).Rule; rule.Unlimited || rule.Rate != 25 || rule.Burst != 25 || rule.MaxCost < 1e9 {
		t.Errorf("a quarter of 100/s is %+v", rule)
	}
}

func TestAStoredSettingCannotDropAMaxRate(t *testing.T) {
	p := onePolicy(t, "adapt: {cpu: 80%, max_rate: 10/s}")
	setting := wire.Start(p)
	setting.SetRate(0)
	if _, err := wire.Decode[wire.Setting](encode(t, setting)); err == nil {
		t.Error("a setting with no rate was accepted")
	}
}

func TestAnEventGivesARateOnlyIfItStatesOneOrACeiling(t *testing.T) {
	for event, want := range map[string]float64{"min_rate: 5/s": 0, "max_rate: 50/s": 50, "rate: 20/s": 20} {
		p := onePolicy(t, "adapt: {p99: 1s}, schedule: [{name: e, zone: UTC, days: [mon], "+event+"}]")
		monday := time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)
		during, after := p.At(monday), p.At(monday.AddDate(0, 0, 1))
		if got := wire.Start(during); got.Rate != want || got.HasRate() != (want > 0) {
			t.Errorf("with %s the rate is %v/s, want %v/s", event, got.Rate, want)
		}
		if got := wire.Start(after); got.HasRate() {
			t.Errorf("after %s the rate is %v/s", event, got.Rate)
		}
	}
}
