package policy_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/flyball/flyball/policy"
)

func TestEverySpellingOfOneClientHasOneKey(t *testing.T) {
	for written, keys := range map[string]map[string][]string{
		"path": {
			"/login": {"/login/", "/Login", "/login;x", "//login", "/./login/.", "/a/../login", `/login\`, "/..;/login", "/;x/LOGIN//"},
			"/":      {"//", "/a/..", "/;x"},
			"/a/b":   {"/a;x/b", `/a\b`},
		},
		"header:authorization": {
			"Bearer tOk":         {"bearer tOk", "BEARER  tOk", "Bearer\ttOk", " Bearer tOk ", "Bearer tOk decoy"},
			"Basic YW5uOnB3ZA==": {"basic YW5uOnB3ZA", "Basic YW5uOnB3ZB==", "Basic YW5u.OnB3 ZA==", "Basic YW5uOnB3ZA==decoy"},
			"Token a b":          {"token  a\tb"},
			"bareToken":          {" bareToken"},
		},
		"bearer": {
			"tOk": {"Bearer tOk", "bearer tOk", "BEARER  tOk", "Bearer\ttOk", " Bearer tOk ", "Bearer tOk decoy"},
			"":    {"Bearer", "bearer ", "Basic YW5uOnB3ZA=="},
		},
		"header:Host":      {"shop.test": {"Shop.Test", "shop.test.", "shop.test:8080"}, "[::1]": {"[::1]:80"}},
		"header:X-Api-Key": {"bearer  K": {"bearer  K "}},
		"ip": {
			"192.0.2.1":     {"::ffff:192.0.2.1", "64:ff9b::192.0.2.1", "64:ff9b:1::c000:201", "::192.0.2.1", "::ffff:0:192.0.2.1", "2001:0:4136:e378:8000:63bf:3fff:fdfe"},
			"2001:db8::/64": {"2001:DB8::1", "2001:db8::192.0.2.1"},
			"::/64":         {"::1"},
		},
	} {
		var source policy.Source
		if err := source.UnmarshalText([]byte(written)); err != nil {
			t.Fatal(err)
		}
		for key, spellings := range keys {
			for _, value := range append(spellings, key) {
				if got := source.Spell(value); got != key {
					t.Errorf("%s: %q is spelt %q, want %q", written, value, got, key)
				}
			}
		}
	}
}

func FuzzSpell(f *testing.F) {
	f.Add(`/A;b/../c\.`)
	f.Add("basic  YW5-_")
	f.Fuzz(func(t *testing.T, value string) {
		path, credentials := policy.Source{Kind: policy.FromPath}, policy.Source{Kind: policy.FromHeader, Name: "Authorization"}
		if key := path.Spell(value); path.Spell(key) != key {
			t.Errorf("%q is spelt %q, and that %q", value, key, path.Spell(key))
		}
		if key, ok := strings.CutPrefix(credentials.Spell("Basic A"+value), "Basic "); ok {
			if _, err := base64.StdEncoding.Strict().DecodeString(key); err != nil {
				t.Errorf("%q is not standard base64: %v", key, err)
			}
		}
		want := "Basic " + base64.StdEncoding.EncodeToString([]byte("u:"+value))
		if got := credentials.Spell("basic " + base64.RawURLEncoding.EncodeToString([]byte("u:"+value))); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
