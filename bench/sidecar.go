package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"

	"github.com/flyball/flyball/bench/internal/scope"
	"github.com/flyball/flyball/internal/testserver"
)

const perAPIKey = perKey + ", key: 'header:X-Api-Key'"

// sidecarRows load the agent program over loopback. Each peer has a process of its own too.
func sidecarRows() []row {
	const unit = "requests/s"
	return []row{
		throughputRow("/v1/check, 1,000 keys", unit, 0.9, checks(0)),
		throughputRow("/v1/check, JSON batch of 2", unit, 0, checks(2)),
		throughputRow("/v1/check, JSON batch of 100", unit, 0, checks(100)),
		throughputRow("/v1/acquire and /v1/done, with the guard, each call counted", unit, 0.9, acquires),
		throughputRow("Forward auth, 1,000 keys", unit, 0, forwardAuth),
		throughputRow("Reverse proxy, with the guard", unit, 0.95, proxyCase{page: 1 << 10}.contenders),
		// Much of the row above is flyball's pool of buffers. These show what limiting costs.
		throughputRow("Reverse proxy, both with pooled buffers", unit, 0, proxyCase{page: 1 << 10, pooled: true}.contenders),
		throughputRow("Reverse proxy, 1 MiB down, pooled buffers", unit, 0, proxyCase{page: 1 << 20, pooled: true}.contenders),
		throughputRow("Reverse proxy, 1 MiB up, pooled buffers", unit, 0, proxyCase{upload: 1 << 20, pooled: true}.contenders),
		throughputRow("Reverse proxy, last of 1,000 routes, pooled buffers", unit, 0, proxyCase{page: 1 << 10, routes: 1000, pooled: true}.contenders),
	}
}

// checks puts them in the query if batch is zero.
func checks(batch int) func(*scope.T) []contender {
	return func(t *scope.T) []contender {
		addr := startSidecar(t, perAPIKey)
		var requests [][]byte
		var pending []string
		for _, key := range userKeys(1000) {
			if batch == 0 {
				requests = append(requests, request("/v1/check?policy=p0&key="+key, "", ""))
				continue
			}
			pending = append(pending, fmt.Sprintf(`{"policy":"p0","key":%q}`, key))
			if len(pending) == batch {
				body := `{"checks":[` + strings.Join(pending, ",") + "]}"
				requests, pending = append(requests, request("/v1/check", "Content-Type: application/json\r\n", body)), nil
			}
		}
		return []contender{
			{"flyball", requestsPerSecond(addr, requests...)},
			{"do-nothing handler", requestsPerSecond(startBareServer(t), requests...)},
		}
	}
}

// forwardAuth sends the same headers to the agent's health check.
func forwardAuth(t *scope.T) []contender {
	addr := startSidecar(t, perAPIKey)
	asking := func(target string) func(*scope.T) float64 {
		const forwarded = "X-Forwarded-For: 192.0.2.1\r\nX-Forwarded-Method: GET\r\nX-Forwarded-Host: shop\r\nX-Forwarded-Uri: /cart\r\n"
		var requests [][]byte
		for _, key := range userKeys(1000) {
			requests = append(requests, request(target, forwarded+"X-Api-Key: "+key+"\r\n", ""))
		}
		return requestsPerSecond(addr, requests...)
	}
	return []contender{{"flyball", asking("/v1/auth/caddy?policy=p0")}, {"its /-/healthy", asking("/-/healthy")}}
}

type proxyCase struct {
	page, upload int // bytes
	routes       int
	pooled       bool // the peer gets a pool of buffers too
}

func (c proxyCase) contenders(t *scope.T) []contender {
	page := bytes.Repeat([]byte("x"), c.page)
	upstream := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Length", strconv.Itoa(len(page)))
		_, _ = w.Write(page)
	}))
	ours, path := testserver.FreeAddr(t), "/"
	flags := []string{"--proxy.listen-address=" + ours, "--proxy.upstream=http://" + upstream, "--proxy.policy=p0"}
	if c.routes > 0 {
		routes := []byte("version: 1\nroutes:\n")
		for i := range c.routes {
			path = fmt.Sprintf("/api/%04d", i)
			routes = fmt.Appendf(routes, "- {path: %s, policies: [p0]}\n", path)
		}
		flags = append(flags, "--proxy.routes-file="+t.File("routes.yaml", routes))
	}
	startSidecar(t, "rate: 1000000/s, adapt: {p99: 10s}", flags...)
	bare := startBareServer(t, "-upstream="+upstream, "-pooled="+strconv.FormatBool(c.pooled))
	r := request(path, "", strings.Repeat("x", c.upload))
	return []contender{
		{"flyball", requestsPerSecond(ours, r)},
		{"httputil.ReverseProxy", requestsPerSecond(bare, r)},
	}
}

// startSidecar runs the agent with one policy, p0, that has the given fields.
func startSidecar(t *scope.T, fields string, flags ...string) string {
	return startProgram(t, "agent", append(flags, "--config.file="+t.File("flyball.yaml", policyFile(1, fields)))...)
}

func listen(t *scope.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}
