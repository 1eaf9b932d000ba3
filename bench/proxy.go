package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/flyball/flyball/bench/internal/scope"
	"github.com/flyball/flyball/internal/testserver"
)

// guardOn is a policy whose guard is on, and that no row comes near.
const guardOn = "rate: 1000000/s, adapt: {p99: 10s}"

// proxyRows put each proxy, in a process of its own, in front of a service that answers at once.
// A row has one peer where the target is for that peer, since the ratio is to the best.
func proxyRows() []row {
	const unit = "requests/s"
	var (
		pooled = proxyPeer{"pooled httputil.ReverseProxy", startReverseProxy}
		caddy  = proxyPeer{"Caddy", startCaddy}
		nginx  = proxyPeer{"nginx", startNginx}
		usual  = proxyCase{page: 1 << 10}
	)
	return []row{
		throughputRow("Proxy with the guard, GET, beside ReverseProxy", unit, 1, usual.throughput(pooled)),
		throughputRow("Proxy with the guard, GET, beside Caddy", unit, 1.5, usual.throughput(caddy)),
		throughputRow("Proxy with the guard, GET, beside nginx", unit, 0, usual.throughput(nginx)),
		throughputRow("Proxy, POST of 1 KiB", unit, 0, proxyCase{page: 1 << 10, upload: 1 << 10}.throughput(pooled)),
		throughputRow("Proxy, last of 1,000 routes", unit, 0, proxyCase{page: 1 << 10, routes: 1000}.throughput(pooled)),
		throughputRow("Proxy, 1 MiB down", unit, 0, proxyCase{page: 1 << 20}.throughput(pooled)),
		throughputRow("Proxy, 1 MiB up", unit, 0, proxyCase{upload: 1 << 20}.throughput(pooled)),
		{name: "Proxy, latency added at 1,000/s, median", unit: "ms", setup: usual.addedLatency(0.5, pooled, caddy, nginx)},
		{name: "Proxy, latency added at 1,000/s, p99", unit: "ms", setup: usual.addedLatency(0.99, pooled, caddy, nginx)},
	}
}

// proxyPeer starts a proxy that keeps its connections to the upstream alive, and logs no requests.
type proxyPeer struct {
	name  string
	start func(t *scope.T, upstream string) (addr string)
}

type proxyCase struct {
	page, upload int // bytes
	routes       int
}

func (c proxyCase) throughput(peer proxyPeer) func(*scope.T) []contender {
	return func(t *scope.T) []contender {
		upstream, r := c.startService(t), request(routePath(c.routes), "", strings.Repeat("x", c.upload))
		return []contender{
			{"flyball", requestsPerSecond(c.startFlyball(t, upstream), r)},
			{peer.name, requestsPerSecond(peer.start(t, upstream), r)},
		}
	}
}

// addedLatency is a quantile of the latency through each proxy, less the same quantile with none.
func (c proxyCase) addedLatency(q float64, peers ...proxyPeer) func(*scope.T) []contender {
	return func(t *scope.T) []contender {
		upstream := c.startService(t)
		direct := latency(t, upstream, q)
		unproxied := median([]float64{direct(t), direct(t), direct(t)})
		through := func(addr string) func(*scope.T) float64 {
			proxied := latency(t, addr, q)
			return func(t *scope.T) float64 { return proxied(t) - unproxied }
		}
		all := []contender{{"flyball", through(c.startFlyball(t, upstream))}}
		for _, peer := range peers {
			all = append(all, contender{peer.name, through(peer.start(t, upstream))})
		}
		return all
	}
}

func (c proxyCase) startService(t *scope.T) string {
	page := bytes.Repeat([]byte("x"), c.page)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Length", strconv.Itoa(len(page)))
		_, _ = w.Write(page)
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func (c proxyCase) startFlyball(t *scope.T, upstream string) string {
	addr := testserver.FreeAddr(t)
	flags := []string{"--proxy.listen-address=" + addr, "--proxy.upstream=http://" + upstream, "--proxy.policy=p0"}
	if c.routes > 0 {
		routes := []byte("version: 1\nroutes:\n")
		for i := range c.routes {
			routes = fmt.Appendf(routes, "- {path: %s, policies: [p0]}\n", routePath(i+1))
		}
		flags = append(flags, "--proxy.routes-file="+t.File("routes.yaml", routes))
	}
	startSidecar(t, guardOn, flags...)
	return addr
}

func routePath(n int) string { return fmt.Sprintf("/api/%04d", n) }

func startReverseProxy(t *scope.T, upstream string) string {
	return startBareServer(t, "-upstream="+upstream)
}

// Caddy keeps connections alive by default.
const caddyfile = `{
	admin off
}
http://:%s {
	bind 127.0.0.1
	reverse_proxy %s
}
`

func startCaddy(t *scope.T, upstream string) string {
	addr := testserver.FreeAddr(t)
	testserver.StartCaddy(t, testserver.Find(t, "caddy"), t.File("Caddyfile", fmt.Appendf(nil, caddyfile, testserver.Port(addr), upstream)), addr)
	return addr
}

// nginx sets the headers that the others set by default. Its temporary folders are moved so that any user can run it.
const nginxConfig = `daemon off; pid nginx.pid; worker_processes auto;
events {}
http {
	access_log off; keepalive_requests 1000000;
	client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
	upstream service { server %s; keepalive 64; }
	server {
		listen %s reuseport;
		location / {
			proxy_pass http://service;
			proxy_http_version 1.1;
			proxy_set_header Connection "";
			proxy_set_header Host $host;
			proxy_set_header X-Forwarded-For $remote_addr;
			proxy_set_header X-Forwarded-Host $host;
			proxy_set_header X-Forwarded-Proto $scheme;
		}
	}
}
`

// startNginx runs a worker for each core, where testserver.StartNginx would run one process.
func startNginx(t *scope.T, upstream string) string {
	addr := testserver.FreeAddr(t)
	config := t.File("nginx.conf", fmt.Appendf(nil, nginxConfig, upstream, addr))
	testserver.Start(t, testserver.Listens(addr), "nginx", "-p", filepath.Dir(config), "-e", "stderr", "-c", config)
	return addr
}
