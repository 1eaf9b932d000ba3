package main

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/flyball/flyball/bench/internal/buffers"
	"github.com/flyball/flyball/bench/internal/scope"
	"github.com/flyball/flyball/internal/sidecar"
	"github.com/flyball/flyball/internal/sidecar/proxy"
	"github.com/flyball/flyball/internal/testserver"
)

const perAPIKey = perKey + ", key: 'header:X-Api-Key'"

// sidecarRows load real loopback sockets from the same process.
func sidecarRows() []row {
	const unit = "requests/s"
	return []row{
		throughputRow("/v1/check, 1,000 keys", unit, 0.9, checks(0)),
		throughputRow("/v1/check, JSON batch of 2", unit, 0, checks(2)),
		throughputRow("/v1/check, JSON batch of 100", unit, 0, checks(100)),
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
		mux := http.NewServeMux()
		sidecar.MountCheck(mux, agentWith(t, 1, perAPIKey), slog.Default())
		var requests [][]byte
		var pending []string
		for _, key := range userKeys(1000) {
			if batch == 0 {
				requests = append(requests, request("/v1/check?policy=p0&key="+key, "", ""))
			} else if pending = append(pending, fmt.Sprintf(`{"policy":"p0","key":%q}`, key)); len(pending) == batch {
				body := `{"checks":[` + strings.Join(pending, ",") + "]}"
				requests, pending = append(requests, request("/v1/check", "Content-Type: application/json\r\n", body)), nil
			}
		}
		return []contender{
			{"flyball", requestsPerSecond(listen(t, mux), requests...)},
			{"do-nothing handler", requestsPerSecond(listen(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})), requests...)},
		}
	}
}

// forwardAuth runs the agent program, and sends the same headers to its health check.
func forwardAuth(t *scope.T) []contender {
	addr, file := testserver.FreeAddr(t), t.File("flyball.yaml", policyFile(1, perAPIKey))
	testserver.Start(t, testserver.Answers("http://"+addr+"/-/ready"), binDir+"agent", "--config.file="+file, "--web.listen-address="+addr)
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
	upstream := &url.URL{Scheme: "http", Host: listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Length", strconv.Itoa(len(page)))
		_, _ = w.Write(page)
	}))}
	config := proxy.Config{Upstream: upstream, Policies: []string{"p0"}, Timeout: time.Minute, MaxBodyBytes: 10 << 20, Log: slog.New(slog.DiscardHandler)}
	path := "/"
	for i := range c.routes {
		path = fmt.Sprintf("/api/%04d", i)
		config.Routes = append(config.Routes, proxy.Route{Path: path, Policies: config.Policies})
	}
	bare := httputil.NewSingleHostReverseProxy(upstream)
	if bare.Transport = proxy.NewTransport(config); c.pooled {
		bare.BufferPool = new(buffers.Pool)
	}
	ours := proxy.New(agentWith(t, 1, "rate: 1000000/s, adapt: {p99: 10s}"), config)
	r := request(path, "", strings.Repeat("x", c.upload))
	return []contender{
		{"flyball", requestsPerSecond(listen(t, ours), r)},
		{"httputil.ReverseProxy", requestsPerSecond(listen(t, bare), r)},
	}
}

func listen(t *scope.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}
