package wire_test

import (
	"net/netip"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/flyball/flyball/internal/spell"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
)

func TestOverridesCombineAndExpireApart(t *testing.T) {
	at := func(minute int64) time.Time { return time.Unix(60*minute, 0) }
	rate := policy.Rate{Count: 5, Period: time.Second}
	all := wire.Overrides{
		wire.ShadowSlot(wire.All): {Shadow: true, Expires: at(1)},
		wire.ShadowSlot("a"):      {Shadow: true, Expires: at(2)},
		wire.PinSlot("a"):         {Pin: rate, Expires: at(3)},
	}
	for minute, want := range [][2]wire.Override{
		{{Pin: rate, Shadow: true}, {Shadow: true}},
		{{Pin: rate, Shadow: true}, {}},
		{{Pin: rate}, {}},
		{{}, {}},
	} {
		now := at(int64(minute))
		if got := [2]wire.Override{all.Effect("a", now), all.Effect("other", now)}; got != want {
			t.Errorf("minute %d: got %+v, want %+v", minute, got, want)
		}
	}
}

func TestMaskKey(t *testing.T) {
	for key, want := range map[string]string{
		"7":                                "***",
		"bob":                              "***",
		"user-1234":                        "u***4",
		"key_0123456789abcdef0123456789ab": "key_***89ab",
		"\x1b[2J\xff123456\n":              "?***6?",
		"192.0.2.77":                       "192.0.2.*",
		"::ffff:192.0.2.77":                "192.0.2.*",
		spell.IP(netip.MustParseAddr("2001:db8:1:2::3")): "2001:db8:*",
	} {
		if got := wire.MaskKey(key); got != want {
			t.Errorf("%q: got %q, want %q", key, got, want)
		}
	}
}

func FuzzMaskedKeyFitsAReceipt(f *testing.F) {
	f.Add(strings.Repeat("𝄞", 100))
	f.Add("2001:db8::1%zone")
	f.Add("***0") // a key that looks masked may be its own mask
	f.Fuzz(func(t *testing.T, key string) {
		masked := wire.MaskKey(key)
		data, _ := wire.Encode(wire.Receipt{Refused: map[string][]wire.RefusedKey{"a": {{Key: masked}}}})
		if _, err := wire.Decode[wire.Receipt](data); err != nil || !utf8.ValidString(masked) || masked == key && !strings.Contains(key, "*") {
			t.Errorf("%q is masked as %q: %v", key, masked, err)
		}
	})
}

func FuzzDecodeReceipt(f *testing.F) {
	f.Add(`{"version":1,"revision":3,"digest":"7","refused":{"a":[{"key":"***","rate":2}]}}`)
	f.Add(`{"version":1,"refused":{"a":[{},{},{},{},{},{}]}}`)
	f.Fuzz(func(t *testing.T, text string) {
		receipt, _ := wire.Decode[wire.Receipt]([]byte(text))
		for _, keys := range receipt.Refused {
			if len(keys) > wire.MaxRefusedKeys {
				t.Errorf("accepted %d keys", len(keys))
			}
		}
	})
}
