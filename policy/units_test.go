package policy_test

import (
	"testing"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/policy"
)

func TestRestate(t *testing.T) {
	for _, c := range []struct {
		written   string
		perSecond float64
		want      string
	}{
		{"100/m", 100.0 / 60, "100/m"}, {"100/m", 2.5, "150/m"}, {"100/m", 0, "0/m"}, {"100/m", 0.12345, "7.41/m"},
		{"10/30s", 0.1, "3/30s"}, {"1234.5/s", 1234.5, "1234.5/s"}, {"1/d", 1e3, "86400000/d"}, {"", 99.99, "100/s"}, {"", 0, "0/s"},
	} {
		written, _ := policy.ParseRate(c.written) // or no rate
		if got := written.Restate(c.perSecond).String(); got != c.want {
			t.Errorf("%q restates %v as %s, want %s", c.written, c.perSecond, got, c.want)
		}
	}
}

func TestBoundsAreDescribedAsWritten(t *testing.T) {
	parsed, err := policy.Parse("f", []byte("policies: [{name: p, rate: 100/m, adapt: {p99: 1s, max_rate: 50/s}}]"))
	testkit.Must(t, err)
	if got := parsed[0].DescribeBounds(); got != "1/m to 50/s" {
		t.Errorf("got %s", got)
	}
}
