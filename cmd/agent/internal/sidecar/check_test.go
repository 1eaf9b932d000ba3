package sidecar_test

import (
	"strings"
	"testing"

	"github.com/flyball/flyball/internal/testkit"
)

func TestCheck(t *testing.T) {
	r := start(t, "--config.file="+testkit.File(t, policies))
	for _, step := range []struct {
		query, body string
		status      int
		says        string
	}{
		{"policy=per-user&key=ann&cost=2", "", 200, `"reason":"admitted","remaining":3,"reset":1440}`},
		{"policy=per-user&policy=per-user&key=bob", "{}", 200, `"remaining":4`},
		{"policy=checkout&policy=per-user&key=ann&cost=2", "", 200, `"policy":"checkout","reason":"admitted","remaining":0`},
		{"policy=per-user&policy=checkout&key=ann", "", 429, `{"admitted":false,"policy":"checkout","reason":"rate"`},
		{"", `{"checks": [{"policy": "per-user", "key": "ann"}, {"policy": "checkout"}]}`, 429, `"checks":[{"admitted":true`},
		{"", `{"checks": [{"policy": "per-user", "key": "ann"}]}`, 200, `"remaining":0`}, // the refusals charged nothing
		{"policy=per-user&key=cy&cost=6", "", 429, `"reason":"cost"`},
		{"policy=trial", "", 200, `"admitted":true`},
		{"policy=trial", "", 200, `"shadowed":"rate"`},
		{"policy=pool&&priority=HIGH&", "", 200, `"admitted":true`},

		{"policy=per-user&policy=absent&key=bob", "", 404, `absent`},
		{"key=bob", "", 400, "policy=NAME"},
		{"policy=", "", 400, "policy"},
		{"policy=per-user&key=bob&cost=0", "", 400, "cost"},
		{"policy=per-user&key=bob&cost=-1", "", 400, "cost"},
		{"policy=per-user&key=bob&cost=NaN", "", 400, "cost"},
		{"policy=per-user&key=bob&cost=Inf", "", 400, "cost"},
		{"policy=per-user&key=bob&cost=", "", 400, "cost"},
		{"policy=per-user&key=bob&key=ann", "", 400, "twice"},
		{"policy=per-user&key=bob&cots=5", "", 400, `\"cots\"; did you mean cost?`},
		{"policy=per-user&Key=bob", "", 400, "did you mean key?"},
		{"policy=per-user&key=bob&=5", "", 400, "unknown parameter"},
		{"policy=per-user&key=bob&priority=vip", "", 400, "priority"},
		{"policy=per-user&key=%zz", "", 400, "malformed"},
		{"policy=per-user&key=" + strings.Repeat("k", 20_000), "", 414, "bytes"},
		{"policy=per-user&key=bob", `{"cost": 3}`, 400, "not both"},
		{"", `{"checks": [{"policy": "per-user", "cots": 3}]}`, 400, "cots"},
		{"", `{"checks": [{"policy": "per-user"}]} x`, 400, "after top-level value"},
		{"", `{"checks": [` + strings.Repeat(`{"policy": "pool"},`, 100) + `{}]}`, 400, "1 to 100"},
		{"", strings.Repeat("[", 300_000), 413, "bytes"},
		{"policy=per-user&key=bob", "", 200, `"remaining":3`}, // nor did the mistakes
	} {
		status, header, body := call(t, r.url+"/v1/check?"+step.query, step.body)
		if status != step.status || !strings.Contains(body, step.says) {
			t.Errorf("%.60s %.60s: %d %s", step.query, step.body, status, body)
		}
		if waits := strings.Contains(body, `"reason":"rate"`); waits != (header.Get("Retry-After") != "") {
			t.Errorf("%.60s: Retry-After is %q", step.query, header.Get("Retry-After"))
		}
	}
}

func TestCheckKeysAnAddressAsTheOtherListenersDo(t *testing.T) {
	r := start(t, "--config.file="+testkit.File(t,
		"policies: [{name: p, rate: 1/h, key: ip, scope: instance, exceptions: [{key: '2001:db8:bad::1', block: true}]}]"))
	for _, step := range []struct {
		key    string
		status int
	}{
		{"2001:db8::1", 200}, {"2001:DB8::2", 429}, {"2001:db8::/64", 429}, {"2001:db8:0:1::1", 200},
		{"192.0.2.1", 200}, {"::ffff:192.0.2.1", 429}, {"2001:db8:bad::1", 429},
	} {
		visit{url: r.url + "/v1/check?policy=p&key=" + step.key}.expect(t, step.status)
	}
}
