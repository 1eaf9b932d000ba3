package loop

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/reason"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/store/etcdstore"
)

func TestPolicyWithNoRateUntilASignalCallsForOne(t *testing.T) {
	f := newFixture(t, "policies: [{name: orders, adapt: {signals: [{name: backlog, query: jobs, target: 10}]}}]")
	f.report(wire.Load{Offered: 205, Admitted: 205})
	c := f.start(&f.dial)
	await := func(what string, done func(PolicyStatus) bool) (p PolicyStatus, rateSeries int) {
		testserver.Eventually(t, what, func() bool { p = c.Status().Policies[0]; return done(p) })
		return p, testutil.CollectAndCount(c.metrics, metricPrefix+"rate_limit")
	}

	p, series := await("a decision", func(p PolicyStatus) bool { return p.Decision.Reason == reason.Steady })
	if !p.Unlimited || p.Limit.String() != "" || p.Burst != 0 || series != 0 || strings.Contains(api(c), "max_rate") || strings.Contains(api(c), "0/s") {
		t.Errorf("with no rate there are %d series, and the API says %s", series, api(c))
	}

	pin := etcdstore.Change{Policy: "orders", Override: wire.Override{Pin: policy.Rate{Period: time.Minute}, Expires: time.Now().Add(time.Hour)}}
	f.apply(pin)
	p, series = await("the pin", func(p PolicyStatus) bool { return len(p.Overrides) > 0 })
	if p.Unlimited || p.Limit.String() != "0/m" || series != 1 {
		t.Errorf("pinned shut, there are %d series and %+v", series, p)
	}
	pin.End = true
	f.apply(pin)
	await("no rate again", func(p PolicyStatus) bool { return p.Unlimited })

	f.dial.value.Store(new(50.0))
	p, series = await("a rate", func(p PolicyStatus) bool { return !p.Unlimited })
	if p.Rate <= 0 || p.Rate >= 205 || p.Limit.IsZero() || series != 1 {
		t.Errorf("over target, there are %d series and %+v", series, p)
	}
	testserver.Eventually(t, "the rate in the history", func() bool {
		return slices.ContainsFunc(c.History("orders", 0), func(e wire.Event) bool { return strings.HasPrefix(e.Text, "Set a limit of ") })
	})
}

func TestEachMoveToOrFromNoRateIsHistory(t *testing.T) {
	var e highlights
	for i, step := range []struct {
		reason reason.Reason
		rate   float64
		want   bool
	}{
		{reason.Steady, 0, false},
		{reason.Guarding, 0, true},
		{reason.Guarding, 0, false},
		{reason.Cut, 90, true},
		{reason.Lift, 0, true},
		{reason.Cut, 90, true},
		{reason.Lift, 0, true},
	} {
		if got := e.notable(adaptive.Decision{Reason: step.reason, Setting: wire.Setting{Rate: step.rate}}, time.Now()); got != step.want {
			t.Errorf("step %d, %s at %g: recorded is %v", i, step.reason, step.rate, got)
		}
	}
}
