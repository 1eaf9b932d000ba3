// Command server is a service of the arena with one contender in front of it. Given an upstream,
// it is a reverse proxy with that contender instead.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

type config struct {
	listen, metrics  string
	work, upstream   string
	blocks           int
	database         string
	grpc             bool
	contender        string
	policyFile, etcd string
	coreShare        float64
	calm             time.Duration
}

func main() {
	var c config
	flag.StringVar(&c.listen, "listen", "", "the address to serve on")
	flag.StringVar(&c.metrics, "metrics", "", "the address to serve /metrics on")
	flag.StringVar(&c.work, "work", "hash", "what a request does: hash, mixed, allocate or query")
	flag.StringVar(&c.upstream, "upstream", "", "pass requests to this address, and do no work")
	flag.IntVar(&c.blocks, "blocks", 0, "how many blocks a request hashes")
	flag.StringVar(&c.database, "database", "", "the URL of PostgreSQL")
	flag.BoolVar(&c.grpc, "grpc", false, "serve gRPC in place of HTTP")
	flag.StringVar(&c.contender, "contender", "none", "the limiter")
	flag.StringVar(&c.policyFile, "config.file", "", "flyball's policy file")
	flag.StringVar(&c.etcd, "etcd.endpoints", "", "the address of flyball's etcd")
	flag.Float64Var(&c.coreShare, "core-share", 1, "the share of the machine's cores that the service may use")
	flag.DurationVar(&c.calm, "calm", time.Minute, "how long the service runs before its overload")
	flag.Parse()
	log.Fatal(serve(context.Background(), &c))
}

func serve(ctx context.Context, c *config) error {
	limit, err := newContender(ctx, c)
	if err != nil {
		return err
	}
	do, err := newWork(ctx, c)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", c.listen)
	if err != nil {
		return err
	}
	// The arena takes an answer from /metrics to mean that the service is ready, so it comes last.
	go func() { log.Fatal(http.ListenAndServe(c.metrics, promhttp.Handler())) }()
	switch {
	case c.grpc && c.upstream != "":
		return errors.New("the proxy does not pass gRPC")
	case c.grpc:
		return newGRPCServer(do, limit.interceptor).Serve(listener)
	case c.upstream != "":
		return http.Serve(listener, limit.middleware(newProxy(c.upstream)))
	}
	return http.Serve(listener, limit.middleware(do))
}
