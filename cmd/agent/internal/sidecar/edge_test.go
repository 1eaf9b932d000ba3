package sidecar_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

// edge is the shipped Worker in workerd, in front of the agent's proxy.
type edge struct {
	*testing.T
	url     string
	reached atomic.Int64 // requests that got as far as the origin
}

func startEdge(t *testing.T, fields string, workerOldNew ...string) *edge {
	origin, front, dir := testserver.FreeAddr(t), testserver.FreeAddr(t), t.TempDir()
	start(t, "--config.file="+testkit.File(t, "policies: [{name: p, scope: instance, "+fields+"}]"),
		"--proxy.listen-address="+origin, "--proxy.upstream=http://"+startService(t), "--proxy.policy=p")
	e := &edge{T: t, url: "http://" + front}
	// This hop adds X-Forwarded-For as Cloudflare's network does.
	network := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		e.reached.Add(1)
		r.SetURL(&url.URL{Scheme: "http", Host: origin})
		r.Out.Header.Set("X-Forwarded-For", r.In.Header.Get("Cf-Connecting-Ip"))
	}})
	t.Cleanup(network.Close)
	testserver.Rewrite(t, "../../../../deploy/edge/worker.js", dir, workerOldNew...)
	config := testserver.Rewrite(t, "../../../../deploy/edge/workerd.capnp", dir, shippedFront, network.Listener.Addr().String(), "127.0.0.1:8787", front)
	testserver.Start(t, testserver.Listens(front), "../../../../deploy/edge/node_modules/.bin/workerd", "serve", config)
	return e
}

// from sends a request as a client, and checks its status and who answered.
func (e *edge) from(client string, status int, answerer string, headers ...string) http.Header {
	e.Helper()
	before := e.reached.Load()
	header, _ := visit{url: e.url, headers: append(headers, "Cf-Connecting-Ip", client)}.expect(e.T, status)
	if reached := e.reached.Load() > before; reached != (answerer == "origin") {
		e.Errorf("%s was not answered by the %s", client, answerer)
	}
	return header
}

const byAddress = "key: ip, trusted_proxies: [127.0.0.1/32], "

func TestEdgeKeepsRefusingOneClient(t *testing.T) {
	e := startEdge(t, byAddress+"rate: 1/h, exceptions: [{key: 192.0.2.9, block: true}]")
	for _, c := range []struct{ client, same, neighbour string }{
		{"192.0.2.1", "::ffff:192.0.2.1", "192.0.2.11"},
		{"2001:db8:0:1::1", "2001:0DB8:0000:0001:a:b:c:d", "2001:db8:0:2::1"},
		{"2001:db8::1", "2001:db8::ffff:0:0:1", "2001:db8::3:0:0:0:1"},
	} {
		e.from(c.client, 200, "origin")
		e.from(c.client, 429, "origin")
		if wait, _ := strconv.Atoi(e.from(c.same, 429, "edge").Get("Retry-After")); wait < 3500 || wait > 3600 {
			t.Errorf("Retry-After is %d", wait)
		}
		e.from(c.neighbour, 200, "origin")
		e.from(c.client, 429, "origin", "Host", "other.test")
	}
	e.from("192.0.2.9", 429, "origin")
	if reason := e.from("192.0.2.9", 429, "edge").Get("Flyball-Reason"); reason != "blocked" {
		t.Errorf("the reason is %q", reason)
	}
}

func TestEdgeForgetsAtRetryAfter(t *testing.T) {
	e := startEdge(t, byAddress+"rate: 1/2s")
	v := visit{url: e.url, headers: []string{"Cf-Connecting-Ip", "192.0.2.1"}}
	testserver.Eventually(t, "the edge refuses", func() bool {
		before := e.reached.Load()
		v.send(t)
		return e.reached.Load() == before
	})
	testserver.Eventually(t, "the client is admitted again", func() bool {
		status, _, _ := v.send(t)
		return status == 200
	})
}

func TestEdgeLeavesOtherRefusalsToTheOrigin(t *testing.T) {
	for name, fields := range map[string]string{
		"everyone's limit":          "rate: 1/h",
		"another key":               "rate: 1/h, key: 'header:Cf-Connecting-Ip'",
		"origin sees only the edge": "rate: 1/h, key: ip",
	} {
		t.Run(name, func(t *testing.T) {
			e := startEdge(t, fields)
			e.from("192.0.2.1", 200, "origin")
			e.from("192.0.2.1", 429, "origin")
			e.from("192.0.2.1", 429, "origin", "Flyball-Client", "192.0.2.1")
		})
	}
}

func TestEdgeRemembersOnlySoMany(t *testing.T) {
	e := startEdge(t, byAddress+"rate: 0/s", "MAX_CLIENTS = 10_000", "MAX_CLIENTS = 3")
	for n := range 4 {
		e.from(fmt.Sprint("192.0.2.", n), 429, "origin")
	}
	e.from("192.0.2.1", 429, "edge")
	e.from("192.0.2.0", 429, "origin")
}
