package policy_test

import (
	"testing"

	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

func TestAKeysQuotaCanBeSpentAtOnce(t *testing.T) {
	const keyed = "key: ip, scope: instance, "
	for _, c := range []struct {
		fields string
		pin    float64 // a second
		want   int
	}{
		{fields: keyed + "rate: 100/m", want: 100},
		{fields: keyed + "rate: 10000/30d", want: 10000},
		{fields: keyed + "rate: 100/m, algorithm: token_bucket", want: 100},
		{fields: keyed + "rate: 10/100ms", want: 100},
		{fields: keyed + "rate: 0/m", want: 0},
		{fields: keyed + "rate: 100/m, burst: 5", want: 5},
		{fields: keyed + "rate: 1/m, exceptions: [{key: 192.0.2.1, rate: 500/h}]", want: 500},
		{fields: keyed + "rate: 120/m", pin: 0.5, want: 30},
		{fields: keyed + "rate: 120/m", pin: 10, want: 120},
		{fields: keyed + "rate: 120/m, adapt: {cpu: 80%}", want: 2},
		{fields: "rate: 120/m", want: 2},
	} {
		policies, err := policy.Parse("test.yaml", []byte("policies: [{name: api, "+c.fields+"}]"))
		if err != nil {
			t.Fatal(err)
		}
		setting := policies[0].Start()
		if c.pin > 0 {
			setting.SetRate(c.pin)
		}
		l, err := limiter.New(setting.Params(1), 0)
		if err != nil {
			t.Fatal(err)
		}
		admitted := 0
		for range 20_000 {
			if l.AllowKey("192.0.2.1", 0) {
				admitted++
			}
		}
		if admitted != c.want {
			t.Errorf("%s, pinned at %v: admitted %d at once, want %d", c.fields, c.pin, admitted, c.want)
		}
	}
}
