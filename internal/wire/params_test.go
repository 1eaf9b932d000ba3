package wire_test

import (
	"net/netip"
	"testing"

	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/internal/spell"
	"github.com/flyball/flyball/internal/wire"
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
		setting := wire.Start(policies[0])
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

func TestScopeRedisKeepsTheWholeRate(t *testing.T) {
	policies, err := policy.Parse("f.yaml", []byte("policies: [{name: p, rate: 100/s, concurrency: 8, scope: Redis, fallback: Admit, shards: 4}]"))
	if err != nil {
		t.Fatal(err)
	}
	setting := wire.Start(policies[0])
	if share := setting.Params(1).Shared.Share; share != 0 {
		t.Errorf("with no census the share is %v, and not left to Redis's count", share)
	}
	setting.Census.Agents = 4
	got, want := setting.Params(0.25), ledger.Sharing{Fallback: ledger.FallbackAdmit, Share: 0.25, Shards: 4}
	if got.Rule.Rate != 100 || got.Rule.Burst != 100 || got.Concurrency != 2 || *got.Shared != want {
		t.Errorf("got %+v, %+v", got, got.Shared)
	}
}

func TestIPExceptionsMatchHowRequestsAreKeyed(t *testing.T) {
	setting := wire.Start(everyField(t)[1])
	rules := setting.Params(1).Exceptions
	for client, key := range map[string]string{
		"192.0.2.7": "192.0.2.7", "::ffff:198.51.100.4": "198.51.100.4", "2001:db8:0:1:ffff::1%eth0": "2001:db8:0:1::/64",
	} {
		got := spell.IP(netip.MustParseAddr(client))
		if _, found := rules[got]; got != key || !found {
			t.Errorf("%s has the key %s, want %s, one of %v", client, got, key, rules)
		}
	}
}
