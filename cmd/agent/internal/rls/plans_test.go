package rls_test

import (
	"strings"
	"testing"
	"time"

	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"

	"github.com/flyball/flyball/internal/testkit"
)

const plans = `
policies:
  - {name: api, rate: 2/month, key: caller, scope: SCOPE, plan: caller, plans: {pro: {rate: 9/month}}}
  - {name: plain, rate: 1/d, key: caller, scope: SCOPE}
`

func TestADescriptorNamesAPlan(t *testing.T) {
	eachStore(t, func(t *testing.T, flags []string) {
		scope := map[bool]string{true: "instance", false: "redis"}[flags == nil]
		p := start(t, append(flags, "--config.file="+write(t, t.TempDir(), "f", strings.ReplaceAll(plans, "SCOPE", scope)))...)
		p.play(`
			edge*2 policy=api,user=ann                         -> OK 0/2
			edge plan=pro,policy=api,user=ann                  -> OK 6/9
			edge policy=api,user=ann,plan=pro,settle=y,@hits=2 -> OK 4/9
			edge policy=api,user=ann,plan=gold                 -> OVER !0/2
			# Without plans, such an entry is part of the key.
			edge policy=plain,user=ann,plan=a                  -> OK 0/1
			edge policy=plain,user=ann,plan=b                  -> OK 0/1`)
		if usage := p.page("/v1/usage?policy=api&key=ann&plan=pro"); !strings.HasPrefix(usage, `{"limit":9,"used":5,"remaining":4,"reset":`) {
			t.Errorf("usage: %s", usage)
		}
		if !strings.Contains(p.page("/metrics"), `flyball_unknown_plan_requests_total{plan="gold",policy="api"} 1`) {
			t.Error("the unknown plan is not counted")
		}
	})
}

func TestTheUnitMonthCanFollowTheCalendar(t *testing.T) {
	const file = `{domain: shop, descriptors: [
		{key: user, rate_limit: {unit: month, requests_per_unit: 5}}, {key: banned, rate_limit: {unit: month, requests_per_unit: 0}}]}`
	eachStore(t, func(t *testing.T, flags []string) {
		p := start(t, append(flags, "--envoy.calendar-month", "--envoy.config="+write(t, t.TempDir(), "f.yaml", file))...)
		req := request("shop user=ann banned=x k=v,@limit=3")
		req.Descriptors[2].Limit.Unit = typev3.RateLimitUnit_MONTH
		before := time.Now().UTC()
		resp, err := p.ShouldRateLimit(t.Context(), req)
		testkit.Must(t, err)
		ends := time.Date(before.Year(), before.Month()+1, 1, 0, 0, 0, 0, time.UTC)
		for i, s := range resp.Statuses {
			reset := s.DurationUntilReset.AsDuration()
			if reset > ends.Sub(before)+2*time.Second || reset < time.Until(ends)-time.Second || s.CurrentLimit.Unit.String() != "MONTH" {
				t.Errorf("descriptor %d: %v, want a reset at %v", i, s, ends)
			}
		}
	})
}
