package main

import (
	"bufio"
	"bytes"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/internal/sidecar"
	"github.com/flyball/flyball/internal/sidecar/proxy"
	"github.com/flyball/flyball/policy"
)

// sidecarRows load real loopback sockets from the same process.
func sidecarRows() []row {
	return []row{
		{name: "/v1/check, 1,000 keys", unit: "requests/s", higherIsBetter: true, ratio: 0.9, setup: checkContenders},
		{name: "Reverse proxy, with the guard", unit: "requests/s", higherIsBetter: true, ratio: 0.95,
			setup: func(t *scope) []contender { return proxyContenders(t, nil) }},
		// Much of the row above is flyball's pool of buffers. This one shows what limiting costs.
		{name: "Reverse proxy, both with pooled buffers", unit: "requests/s", higherIsBetter: true,
			setup: func(t *scope) []contender { return proxyContenders(t, new(copyBuffers)) }},
	}
}

func checkContenders(t *scope) []contender {
	mux := http.NewServeMux()
	sidecar.MountCheck(mux, sidecarAgent(t, perKey+", key: 'header:X-Api-Key'"))
	var paths []string
	for _, key := range userKeys(1000) {
		paths = append(paths, "/v1/check?policy=bench&key="+url.QueryEscape(key))
	}
	return []contender{
		{"flyball", requestsPerSecond(listen(t, mux), paths)},
		{"do-nothing handler", requestsPerSecond(listen(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})), paths)},
	}
}

type copyBuffers struct{ pool sync.Pool }

func (c *copyBuffers) Put(b []byte) { c.pool.Put(&b) }

func (c *copyBuffers) Get() []byte {
	if b, ok := c.pool.Get().(*[]byte); ok {
		return *b
	}
	return make([]byte, 32<<10)
}

func proxyContenders(t *scope, peersBuffers httputil.BufferPool) []contender {
	page := bytes.Repeat([]byte("x"), 1024)
	upstream := &url.URL{Scheme: "http", Host: listen(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(page) }))}
	config := proxy.Config{Upstream: upstream, Policies: []string{"bench"}, Timeout: time.Minute, Log: slog.New(slog.DiscardHandler)}
	bare := httputil.NewSingleHostReverseProxy(upstream)
	bare.Transport, bare.BufferPool = proxy.NewTransport(config), peersBuffers
	ours := proxy.New(sidecarAgent(t, "rate: 1000000/s, adapt: {p99: 10s}"), config)
	return []contender{
		{"flyball", requestsPerSecond(listen(t, ours), []string{"/"})},
		{"httputil.ReverseProxy", requestsPerSecond(listen(t, bare), []string{"/"})},
	}
}

func sidecarAgent(t *scope, fields string) *agent.Agent {
	policies, err := policy.Parse("bench", []byte("policies: [{name: bench, "+fields+"}]"))
	t.must(err)
	return startAgent(t, agent.Config{Policies: policies})
}

func listen(t *scope, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// requestsPerSecond keeps 16 connections busy for a second. It writes and reads HTTP by hand,
// because the cost of net/http's client would hide the difference between the servers.
func requestsPerSecond(addr string, paths []string) func(*scope) float64 {
	const connections, span = 16, time.Second
	var requests [][]byte
	for _, path := range paths {
		requests = append(requests, fmt.Appendf(nil, "GET %s HTTP/1.1\r\nHost: bench\r\n\r\n", path))
	}
	return func(t *scope) float64 {
		var answered atomic.Int64
		var callers errgroup.Group
		start := time.Now()
		for range connections {
			conn, err := net.Dial("tcp", addr)
			t.must(err)
			t.Cleanup(func() { conn.Close() })
			t.must(conn.SetDeadline(start.Add(time.Minute)))
			callers.Go(func() error {
				for in := bufio.NewReader(conn); time.Since(start) < span; {
					if _, err := conn.Write(requests[int(answered.Add(1))%len(requests)]); err != nil {
						return err
					}
					if err := skipResponse(in); err != nil {
						return err
					}
				}
				return nil
			})
		}
		t.must(callers.Wait())
		return float64(answered.Load()) / time.Since(start).Seconds()
	}
}

// skipResponse reads a 200 that has a Content-Length.
func skipResponse(in *bufio.Reader) error {
	line, err := in.ReadSlice('\n')
	if err == nil && !bytes.HasPrefix(line, []byte("HTTP/1.1 200")) {
		return fmt.Errorf("got %q", line)
	}
	length := -1
	for err == nil && len(line) > len("\r\n") {
		if value, ok := bytes.CutPrefix(line, []byte("Content-Length: ")); ok {
			length, _ = strconv.Atoi(string(bytes.TrimSpace(value)))
		}
		line, err = in.ReadSlice('\n')
	}
	if err == nil {
		_, err = in.Discard(length)
	}
	return err
}
