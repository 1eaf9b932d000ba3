package limiter_test

import (
	"fmt"
	"math"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/flyball/flyball/internal/keyid"
	"github.com/flyball/flyball/limiter"
)

// planned allows each key 5 an hour, or 50 on the plan pro.
func planned(a limiter.Algorithm) limiter.Params {
	return limiter.Params{Rule: quota(a, 5, time.Hour), MaxKeys: 1000, Plans: map[string]limiter.Plan{
		"pro": {Rule: quota(a, 50, time.Hour)}, "off": {Rule: quota(a, 0, time.Hour)},
	}}
}

func onPlan(l *limiter.Limiter, plan string, n int, now time.Duration) (count int) {
	for range n {
		if !l.Check(limiter.Request{Key: "k", Plan: plan, MaxWait: limiter.Forever}, now).Refused() {
			count++
		}
	}
	return count
}

func usage(l *limiter.Limiter, plan string, now time.Duration) limiter.Usage {
	u, _ := l.UsageOf(limiter.Request{Key: "k", Plan: plan}, now)
	return u
}

func TestAKeyHasOneCountWhateverItsPlan(t *testing.T) {
	for _, a := range algorithms() {
		t.Run(string(a), func(t *testing.T) {
			l := mustNew(t, planned(a))
			want(t, "with no plan", onPlan(l, "", 9, 0), 5)
			want(t, "upgraded", onPlan(l, "pro", 15, 0), 15)
			for _, plan := range []string{"", "off", "gold"} {
				want(t, "downgraded to "+plan, onPlan(l, plan, 9, 0), 0)
				want(t, "used", usage(l, plan, 0).Used, 20)
			}
			u := usage(l, "", 0)
			u.Reset = 0
			want(t, "usage", u, limiter.Usage{LastPlan: u.LastPlan, Limit: 5, Used: 20})
			want(t, "upgraded again", onPlan(l, "pro", 99, 0), 30)
			want(t, "the last plan", usage(l, "", 0).LastPlan, "pro")
			want(t, "downgraded, two hours later", onPlan(l, "", 9, 2*time.Hour), 5)
			want(t, "unknown plans", fmt.Sprint(l.UnknownPlans()), "map[(other):0 gold:9]")
		})
	}
}

func TestTheLastPlanIsNotAnotherWithTheSameRate(t *testing.T) {
	p := planned(limiter.FixedWindow)
	p.Plans["team"] = p.Plans["pro"]
	l := mustNew(t, p)
	onPlan(l, "team", 1, 0)
	want(t, "on a plan", usage(l, "team", 0).LastPlan, "team")
	p.Exceptions = map[string]limiter.Rule{"k": p.Plans["pro"].Rule}
	mustSwap(t, l, p, 0)
	onPlan(l, "", 1, 0)
	want(t, "under an exception", usage(l, "", 0).LastPlan, "")
}

func TestADowngradedBucketDrainsAtTheRateThatItWasFilledUnder(t *testing.T) {
	l := mustNew(t, planned(limiter.TokenBucket))
	onPlan(l, "pro", 50, 0)
	wait := l.Check(limiter.Request{Key: "k"}, 0).Wait
	want(t, "wait", wait.Round(sec), 46*time.Hour/50)
	want(t, "halfway", onPlan(l, "", 9, wait/2), 0)
	want(t, "after it", onPlan(l, "", 9, wait), 1)
}

func TestACountOutlastsEveryChangeOfItsRule(t *testing.T) {
	for _, a := range algorithms() {
		for _, plan := range []string{"", "pro"} {
			pin := func(rule limiter.Rule) *keyid.Map[limiter.Rule] {
				return keyid.NewMap("p", map[keyid.ID]limiter.Rule{keyid.Of("p", "k"): rule})
			}
			except := func(rule limiter.Rule) map[string]limiter.Rule { return map[string]limiter.Rule{"k": rule} }
			p := planned(a)
			if plan == "" {
				p.Rule, p.Plans = p.Plans["pro"].Rule, nil
			}
			l := mustNew(t, p)
			used := onPlan(l, plan, 20, 0)
			for i, c := range []struct {
				exceptions        map[string]limiter.Rule
				overrides         *keyid.Map[limiter.Rule]
				admitted, charged int // of 3
			}{
				{overrides: pin(limiter.Rule{})},
				{overrides: pin(quota(a, 2, time.Hour))},
				{overrides: pin(quota(a, 22, time.Hour)), admitted: 2, charged: 2},
				{exceptions: except(limiter.Rule{})},
				{exceptions: except(limiter.Rule{Unlimited: true}), admitted: 3},
				{exceptions: except(quota(a, 2, time.Hour))},
				{exceptions: except(quota(a, 500, time.Hour)), admitted: 3, charged: 3},
				{exceptions: except(quota(a, 500, time.Hour)), overrides: pin(quota(a, 26, time.Hour)), admitted: 1, charged: 1},
				{exceptions: except(limiter.Rule{})},
				{exceptions: except(limiter.Rule{Unlimited: true}), overrides: pin(quota(a, 27, time.Hour)), admitted: 1, charged: 1},
				{admitted: 3, charged: 3},
			} {
				p.Exceptions, p.Overrides = c.exceptions, c.overrides
				mustSwap(t, l, p, 0)
				what := fmt.Sprintf("%s, plan %q, change %d", a, plan, i)
				want(t, what+": admitted", onPlan(l, plan, 3, 0), c.admitted)
				used += c.charged
				want(t, what+": used", usage(l, plan, 0).Used, float64(used))
			}
		}
	}
}

func TestACountOutlastsEditsToThePlans(t *testing.T) {
	for _, a := range algorithms() {
		p := planned(a)
		l := mustNew(t, p)
		onPlan(l, "pro", 20, 0)
		p.Plans = map[string]limiter.Plan{"basic": {Rule: quota(a, 1, time.Hour)}, "renamed": {Rule: quota(a, 30, time.Hour)}}
		mustSwap(t, l, p, 0)
		want(t, string(a), onPlan(l, "renamed", 99, 0), 10)
	}
}

func TestAQueuedRequestKeepsItsPlan(t *testing.T) {
	p := planned(limiter.TokenBucket)
	p.QueueSize, p.QueueTimeout = 5, time.Hour
	l := mustNew(t, p)
	onPlan(l, "pro", 50, 0)
	ticket, v := l.Acquire(limiter.Request{Key: "k", Plan: "pro", MaxWait: time.Hour}, 0)
	want(t, "queued", ticket.Queued(), true)
	want(t, "reason", l.Poll(&ticket, v.Wait).Reason, limiter.Admitted)
	want(t, "still queued", ticket.Queued(), false)
}

func TestUnknownPlansTakeFewLabels(t *testing.T) {
	l := mustNew(t, planned(limiter.TokenBucket))
	onPlan(l, "\xff", 1, 0)
	for i := range 100 {
		onPlan(l, fmt.Sprint("plan", i), 1, 0)
	}
	counts := l.UnknownPlans()
	want(t, "labels", len(counts), 11)
	want(t, "the others", counts["(other)"], 91)
}

func TestUsageLeavesNoTrace(t *testing.T) {
	l := mustNew(t, planned(limiter.FixedWindow))
	want(t, "usage", usage(l, "pro", time.Minute), limiter.Usage{Plan: "pro", Limit: 50, Remaining: 50, Reset: 59 * time.Minute})
	want(t, "an unknown plan", usage(l, "gold", time.Minute), limiter.Usage{Limit: 5, Remaining: 5, Reset: 59 * time.Minute})
	want(t, "stats", l.Stats(time.Minute), limiter.Stats{})
	want(t, "unknown plans", l.UnknownPlans()["gold"], 0)
	want(t, "with no rate", usage(mustNew(t, limiter.Params{Rule: limiter.Rule{Unlimited: true}}), "", 0).Remaining, math.Inf(1))
}

func TestOnlyAQuotaRecordsWhatAShadowLetsThrough(t *testing.T) {
	for a, used := range map[limiter.Algorithm]float64{limiter.FixedWindow: 12, limiter.TokenBucket: 5, limiter.SlidingWindow: 5} {
		p := planned(a)
		p.Shadow = true
		l := mustNew(t, p)
		want(t, "admitted", onPlan(l, "", 12, 0), 12)
		want(t, string(a), usage(l, "", 0).Used, used)
	}
}

func TestCalendarWindows(t *testing.T) {
	const day = 24 * time.Hour
	for _, c := range []struct {
		zone       string
		window     time.Duration
		start, end string
	}{
		{"", limiter.Month, "2027-12-01T00:00:00Z", "2028-01-01T00:00:00Z"},
		{"", limiter.Month, "2028-02-01T00:00:00Z", "2028-03-01T00:00:00Z"},
		{"America/New_York", limiter.Month, "2027-03-01T00:00:00-05:00", "2027-04-01T00:00:00-04:00"},
		{"Asia/Kathmandu", limiter.Month, "2027-02-01T00:00:00+05:45", "2027-03-01T00:00:00+05:45"},
		{"America/Asuncion", limiter.Month, "2023-10-01T01:00:00-03:00", "2023-11-01T00:00:00-03:00"}, // it had no midnight
		{"Europe/Paris", day, "2027-03-28T00:00:00+01:00", "2027-03-29T00:00:00+02:00"},
		{"America/Havana", day, "2023-11-05T00:00:00-04:00", "2023-11-06T00:00:00-05:00"}, // it had two
		{"Pacific/Apia", day, "2011-12-29T00:00:00-10:00", "2011-12-31T00:00:00+14:00"},   // the next day was skipped
	} {
		rule := quota(limiter.FixedWindow, 3, c.window)
		var times [2]time.Duration
		for i, text := range []string{c.start, c.end} {
			parsed, err := time.Parse(time.RFC3339, text)
			if err == nil && c.zone != "" {
				rule.Zone, err = time.LoadLocation(c.zone)
			}
			if err != nil {
				t.Fatal(err)
			}
			times[i] = time.Duration(parsed.UnixNano())
		}
		l, start, end := mustNew(t, limiter.Params{Rule: rule, MaxKeys: 10}), times[0], times[1]
		want(t, c.start+": just before", onPlan(l, "", 9, start-1), 3)
		want(t, c.start+": at its start", onPlan(l, "", 9, start), 3)
		want(t, c.start+": wait", l.Check(limiter.Request{Key: "k"}, start).Wait, end-start)
		want(t, c.start+": at its last", onPlan(l, "", 9, end-1), 0)
		want(t, c.start+": after it", onPlan(l, "", 9, end), 3)
	}
}
