package agent

import (
	"slices"
	"testing"

	"github.com/flyball/flyball/policy"
)

func TestPoliciesChangeInCode(t *testing.T) {
	a := start(t, Config{Policies: []policy.Policy{}})
	put := func(fields ...string) {
		t.Helper()
		if err := a.PutPolicies(parse(t, fields...)...); err != nil {
			t.Fatal(err)
		}
	}
	l := a.Limiter("p")
	put("name: p, rate: 2/365d, algorithm: fixed_window", "name: other, rate: 1/s")
	l.Adjust(Request{}, 2)
	if l.Allow() {
		t.Error("admitted a request after the allowance was charged in full")
	}
	if err := a.PutPolicies(policy.Policy{Name: "p"}); err == nil || l.Allow() {
		t.Errorf("a policy with no rate: %v; want it refused and the old one kept", err)
	}
	put("name: p, rate: 3/365d, algorithm: fixed_window")
	if !l.Allow() || l.Allow() {
		t.Error("raising the limit by one did not admit exactly one more")
	}
	if l.Adjust(Request{}, -100); l.Check(Request{}).Remaining >= 3 {
		t.Error("a refund went past the capacity")
	}
	a.RemovePolicies("p", "unknown")
	if got := a.Status().Policies; !slices.Equal(got, []string{"other"}) || len(a.limiters) != 0 {
		t.Errorf("after removal: policies %v and %d handles", got, len(a.limiters))
	}
}
