// Command server is the peer of the agent program in the benchmarks: the same protocols with no
// limiting, in a process of its own as the agent is.
package main

import (
	"context"
	"flag"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"runtime"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"

	"github.com/flyball/flyball/bench/internal/buffers"
)

// These match the agent's, so that no ratio credits it with tuning that any Go server could have.
const (
	ballastBytes    = 16 << 20
	streamWorkers   = 128
	idleConnections = 1024
)

type alwaysOK struct{}

func (alwaysOK) ShouldRateLimit(context.Context, *rlsv3.RateLimitRequest) (*rlsv3.RateLimitResponse, error) {
	return &rlsv3.RateLimitResponse{OverallCode: rlsv3.RateLimitResponse_OK}, nil
}

func main() {
	defer runtime.KeepAlive(make([]byte, ballastBytes))

	addr := flag.String("listen", "", "the address to listen on")
	rls := flag.Bool("rls", false, "be a rate limit service that admits everything")
	upstream := flag.String("upstream", "", "be a reverse proxy for this host:port")
	flag.Parse()
	port, err := net.Listen("tcp", *addr)
	if err != nil {
		log.Fatal(err)
	}
	switch {
	case *rls:
		server := grpc.NewServer(grpc.NumStreamWorkers(streamWorkers))
		rlsv3.RegisterRateLimitServiceServer(server, alwaysOK{})
		log.Fatal(server.Serve(port))
	case *upstream != "":
		target := &url.URL{Scheme: "http", Host: *upstream}
		log.Fatal(http.Serve(port, &httputil.ReverseProxy{
			Rewrite: func(r *httputil.ProxyRequest) {
				r.SetURL(target)
				r.SetXForwarded()
			},
			Transport:  &http.Transport{MaxIdleConnsPerHost: idleConnections, DisableCompression: true},
			BufferPool: new(buffers.Pool),
		}))
	default:
		log.Fatal(http.Serve(port, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})))
	}
}
