package sidecar_test

import (
	"strings"
	"testing"

	"github.com/flyball/flyball/internal/testkit"
)

func asks(r *running, target, chain string, headers ...string) visit {
	return visit{url: r.url + "/v1/auth/" + target, headers: append(headers, "X-Forwarded-For", chain, "X-Forwarded-Method", "GET", "X-Forwarded-Uri", "/")}
}

func TestAuthBelievesOnlyTrustedHops(t *testing.T) {
	r := start(t, "--config.file="+testkit.File(t, "policies: [{name: p, rate: 0/s, key: ip, scope: instance, trusted_proxies: [10.0.0.0/8]}]"))
	for chain, client := range map[string]string{
		"192.0.2.1":                      "192.0.2.1",
		"192.0.2.1, 192.0.2.2":           "192.0.2.2",
		"192.0.2.1, 192.0.2.2, 10.0.0.1": "192.0.2.2",
		"10.0.0.1":                       "10.0.0.1",
		"2001:db8:1:2:3::4":              "2001:db8:1:2::/64",
		"unix:":                          "",
	} {
		if header, _ := asks(r, "caddy?policy=p", chain).expect(t, 429); header.Get("Flyball-Client") != client {
			t.Errorf("%s is taken for %q, want %q", chain, header.Get("Flyball-Client"), client)
		}
	}
}

func TestAuthChargesEachPolicyOncePerNginxRequest(t *testing.T) {
	r := start(t, "--config.file="+testkit.File(t, gatewayPolicies))
	ask := func(target, id string, status int) {
		t.Helper()
		asks(r, target, "192.0.2.1", "Flyball-Request-Id", id).expect(t, status)
	}
	ask("nginx?policy=per-user", "a", 200)
	ask("nginx?policy=per-user&policy=per-term", "a", 200)
	ask("nginx?policy=per-term", "b", 403)
	ask("nginx?policy=per-term", "b", 403)
	ask("nginx?policy=per-term", "", 403)
	ask("caddy?policy=per-user", "a", 429)
	ask("traefik?policy=per-user", "a", 429)
	ask("envoy?policy=per-user&uri=/", "a", 429)
}

func TestAuthForEnvoy(t *testing.T) {
	routes := testkit.File(t, "{version: 1, routes: [{host: shop.test, path: /search, methods: [POST], policies: [per-term]}]}")
	r := start(t, "--config.file="+testkit.File(t, gatewayPolicies), "--auth.routes-file="+routes)
	post := func(uri string, status int) {
		t.Helper()
		v := asks(r, "envoy?routes&policy=site&cost=1&uri="+uri, "192.0.2.1", "Host", "shop.test")
		v.body = "x"
		v.expect(t, status)
	}
	post("/search?q=a&cost=0.001&policy=open&uri=/", 200)
	post("/search?q=a&cost=0.001&policy=open&uri=/", 429)
	post("//search?q=a", 429)
	post("/search?q=b", 200)
	post("/%zz", 400)
	asks(r, "envoy?policy=site&cost=5&priority=high&uri=/", "192.0.2.1").expect(t, 200)
	post("/elsewhere", 429)
}

func TestAuthExplainsMistakes(t *testing.T) {
	r := start(t, "--config.file="+testkit.File(t, "policies: [{name: p, rate: 100/s, adapt: {p99: 1s}}]"))
	asks(r, "caddy?policy=p&policy=absent", "192.0.2.1").expect(t, 200)
	if !r.log.Has("does not exist") || !r.log.Has("no readings for p99") {
		t.Error("the log lacks the absent policy or the idle p99")
	}
	for target, says := range map[string]string{
		"caddy":                        "policy=NAME",
		"caddy?polcy=p":                "did you mean policy",
		"caddy?routes":                 "--auth.routes-file",
		"caddy?routes=no":              "no value",
		"caddy?policy=p&cost=0":        "cost",
		"caddy?policy=p&cots=5":        "did you mean cost",
		"caddy?policy=p&cost=1&cost=2": "twice",
		"caddy?policy=p&permit=same":   "UUID",
		"nginx?policy=p&priority=vip":  "priority",
		"nginx?policy=%zz":             "malformed",
		"envoy?policy=p":               "&uri=",
	} {
		if _, body := asks(r, target, "192.0.2.1").expect(t, 400); !strings.Contains(body, says) {
			t.Errorf("%s: %s", target, body)
		}
	}
	asks(r, "caddy?policy=p", "").expect(t, 400)
	visit{url: r.url + "/v1/auth/caddy?policy=p"}.expect(t, 400)
}

func TestAuthNeverLimitsGRPCHealthChecks(t *testing.T) {
	r := start(t, "--config.file="+testkit.File(t, "policies: [{name: p, rate: 0/s}]"))
	const check = "/grpc.health.v1.Health/Check"
	for _, c := range []struct {
		method, uri, contentType string
		status                   int
	}{
		{"POST", check, "application/grpc", 200},
		{"GET", check, "application/grpc", 429},
		{"POST", check, "application/json", 429},
		{"POST", check + "?x", "application/grpc", 429},
		{"POST", "/shop.Cart/Check", "application/grpc", 429},
	} {
		headers := []string{"X-Forwarded-For", "192.0.2.1", "X-Forwarded-Method", c.method, "X-Forwarded-Uri", c.uri, "Content-Type", c.contentType}
		visit{url: r.url + "/v1/auth/caddy?policy=p", headers: headers}.expect(t, c.status)
	}
}
