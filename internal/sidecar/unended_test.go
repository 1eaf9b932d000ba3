package sidecar_test

import (
	"strings"
	"testing"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/policy"
)

func TestEveryWayInFollowsARateThatComesAndGoes(t *testing.T) {
	etcd, front := testserver.StartEtcd(t), testserver.FreeAddr(t)
	parsed, err := policy.Parse("test", []byte("policies: [{name: p, scope: instance, adapt: {p99: 30s}}]"))
	testkit.Must(t, err)
	publish := func(perSecond float64) {
		setting := parsed[0].Start()
		setting.SetRate(perSecond)
		record, err := policy.Encode(setting)
		testkit.Must(t, err)
		etcd.Ctl("put", "/flyball/control/settings/p", string(record))
	}
	r := start(t, "--etcd.endpoints="+etcd.Addr, "--proxy.listen-address="+front, "--proxy.upstream=http://"+startService(t), "--proxy.policy=p")
	check := visit{url: r.url + "/v1/check?policy=p"}
	ways := []visit{{url: "http://" + front}, check, asks(r, "caddy?policy=p", "192.0.2.1")}
	expectNoRate := func() {
		t.Helper()
		testserver.Eventually(t, "no rate applies", func() bool {
			_, _, body := check.send(t)
			return strings.Contains(body, `"remaining":1000000000000000,"reset":0`)
		})
		for _, v := range ways {
			for range 20 {
				if header, _ := v.expect(t, 200); header.Get("RateLimit")+header.Get("RateLimit-Policy") != "" {
					t.Fatalf("%s advertises a rate: %v", v.url, header)
				}
			}
		}
	}

	publish(0)
	expectNoRate()
	for _, via := range []string{"/v1/check", "/v1/auth"} {
		if n := strings.Count(r.log.String(), "via="+via+" policy=p"); n != 1 || !r.log.Has("admits everything under this policy") {
			t.Errorf("%d warnings that %s limits nothing, want 1", n, via)
		}
	}

	publish(1.0 / 60)
	for _, v := range ways {
		testserver.Eventually(t, "the rate refuses at "+v.url, func() bool {
			status, header, _ := v.send(t)
			return status == 429 && header.Get("RateLimit-Policy") == `"p";q=1;w=60` && header.Get("Retry-After") != ""
		})
	}

	publish(0)
	expectNoRate()
}
