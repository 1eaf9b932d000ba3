package wire_test

import (
	"testing"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
)

func TestASettingWithPlansIsStored(t *testing.T) {
	parsed, err := policy.Parse("test", []byte(`policies: [{name: api, rate: 1000/month, zone: UTC, key: caller, scope: redis,
		plan: "header:X-Plan", plans: {pro: {rate: 100000/month}, trial: {}}}]`))
	testkit.Must(t, err)
	setting := wire.Start(parsed[0])
	checkStored(t, "v2/plans-setting.json", setting)
	params := setting.Params(1)
	for plan, count := range map[string]float64{"": 1000, "pro": 100000, "trial": 1000} {
		if rule, _ := params.RuleFor("k", plan); rule.Capacity() != count || !rule.Calendar() {
			t.Errorf("plan %q: %+v", plan, rule)
		}
	}
}
