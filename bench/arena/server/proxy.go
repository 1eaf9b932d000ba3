package main

import (
	"net/http"
	"net/http/httputil"
	"net/url"

	"github.com/flyball/flyball/bench/internal/buffers"
)

// newProxy keeps its connections and its buffers, as flyball's own proxy does.
func newProxy(upstream string) http.Handler {
	const idleConnections = 1024
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: upstream})
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: idleConnections}
	proxy.BufferPool = new(buffers.Pool)
	return proxy
}
