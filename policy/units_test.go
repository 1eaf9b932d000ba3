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

func TestRateSpellings(t *testing.T) {
	for text, want := range map[string]string{
		"0/s": "0/s", "100 / min": "100/m", "10/30s": "10/30s", "5/60s": "5/m", "1_000/hour": "1000/h", "2.5/1.5s": "2.5/1.5s",
		"1e6/24h": "1000000/d", "1/7d": "1/7d", "1/90m": "1/1h30m", "1/10m": "1/10m", "3/ms": "3/1ms", "1/10h": "1/10h",
	} {
		if got, err := policy.ParseRate(text); err != nil || got.String() != want {
			t.Errorf("%s: got %v, %v, want %s", text, got, err, want)
		}
	}
	for _, text := range []string{"", "/s", "5/", "5/10", "1,000/s", "5/M", "5/-1s", "-0/s", "Inf/s", "1/999us", "1/400d"} {
		if got, err := policy.ParseRate(text); err == nil {
			t.Errorf("%q read as %v", text, got)
		}
	}
}

func FuzzParseRate(f *testing.F) {
	f.Add("10/1h30m")
	f.Add("0.25/2d")
	f.Fuzz(func(t *testing.T, text string) {
		if rate, err := policy.ParseRate(text); err == nil {
			if again, err := policy.ParseRate(rate.String()); err != nil || again != rate {
				t.Fatalf("%v came back as %v, %v", rate, again, err)
			}
		}
	})
}
