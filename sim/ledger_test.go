package sim

import (
	"fmt"
	"testing"

	"github.com/flyball/flyball/policy"
)

func TestRedisScopeHoldsItsRateWhateverTheFallback(t *testing.T) {
	for _, fields := range []string{
		"", ", fallback: admit", ", fallback: refuse", ", key: ip, burst: 40", ", algorithm: sliding_window",
	} {
		policies, err := policy.Parse("test", fmt.Appendf(nil, "version: 1\npolicies: [{name: p, rate: 40/s, scope: redis%s}]", fields))
		if err != nil {
			t.Fatal(err)
		}
		s := steady(80, 60*sec)
		s.Policy, s.Service.Skew = policies[0], []float64{9, 1}
		near(t, "admitted"+fields, run(t, s, Flyball{}).Admitted, 40*60, 0.05)
	}
}
