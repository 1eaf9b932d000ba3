package sidecar_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/flyball/flyball/cmd/agent/internal/sidecar"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
)

func TestEveryWayInFollowsARateThatComesAndGoes(t *testing.T) {
	etcd, front := testserver.StartEtcd(t), testserver.FreeAddr(t)
	parsed, err := policy.Parse("test", []byte("policies: [{name: p, scope: instance, adapt: {p99: 30s}}]"))
	testkit.Must(t, err)
	publish := func(perSecond float64) {
		setting := wire.Start(parsed[0])
		setting.SetRate(perSecond)
		record, err := wire.Encode(setting)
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

func TestEachWayInSaysWhatItCannotEnforce(t *testing.T) {
	policies := testkit.File(t, `policies:
  - {name: keyed, rate: 100/s, key: caller, scope: instance}
  - {name: shared, rate: 100/s, tenant: caller, scope: instance}
  - {name: capped, concurrency: 1, scope: instance}`)
	r := start(t, "--config.file="+policies, "--proxy.listen-address="+testserver.FreeAddr(t), "--proxy.upstream=http://"+startService(t),
		"--proxy.policy=capped,keyed,shared")
	for range 2 {
		visit{url: r.url + "/v1/check?policy=keyed&policy=capped&key=a"}.expect(t, 200)
		asks(r, "caddy?policy=keyed", "192.0.2.1").expect(t, 200)
	}
	testserver.Eventually(t, "the proxy has reviewed its policies", func() bool { return r.log.Has("via=proxy policy=shared") })
	for warning, want := range map[string]int{
		"via=proxy policy=keyed": 1, "via=proxy policy=capped": 0, "via=/v1/auth policy=keyed": 1,
		"via=/v1/check policy=keyed": 0, "via=/v1/check policy=capped": 1,
	} {
		if got := strings.Count(r.log.String(), warning); got != want {
			t.Errorf("%d warnings with %s, want %d", got, warning, want)
		}
	}
}

func TestManyUnknownPoliciesGiveAShortMessage(t *testing.T) {
	testkit.Slow(t)
	var policies, routes, stderr strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&policies, "- {name: policy-%d, rate: 1/s}\n", i)
	}
	for i := range 1000 {
		fmt.Fprintf(&routes, "- {path: /%d, policies: [absent-%[1]d]}\n", i)
	}
	code := sidecar.New().Run(t.Context(), []string{
		"--config.file=" + testkit.File(t, "policies:\n"+policies.String()), "--web.listen-address=127.0.0.1:0",
		"--auth.routes-file=" + testkit.File(t, "version: 1\nroutes:\n"+routes.String()),
	}, io.Discard, &stderr)
	if said := stderr.String(); code != 1 || len(said) > 10_000 || !strings.Contains(said, `"absent-0"`) || !strings.Contains(said, "990 more") {
		t.Errorf("exit code %d, and %d bytes: %.1000s", code, len(said), said)
	}
}
