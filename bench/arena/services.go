package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// The contenders that are not peers.
const (
	unlimited = "none"
	flyball   = "flyball"
)

func allContenders() []string {
	return []string{flyball, unlimited, "failsafe-go", "go-zero", "aegis", "concurrency-limits"}
}

// kind is what a service is made of. Those in Go are named as the server's -work names them.
type kind string

const (
	hashing    kind = "hash"
	mixed      kind = "mixed"
	allocating kind = "allocate"
	querying   kind = "query"
	node       kind = "node"
	gunicorn   kind = "gunicorn"
)

// gunicornThreads is the size of its one worker's pool.
const gunicornThreads = 8

type service struct {
	name string
	kind kind
	// hash is how long a request hashes for.
	hash  time.Duration
	grpc  bool
	cores int
	// target is the p99 that flyball is given, and how soon an answer must come to count as goodput.
	target time.Duration
	// clients is how many, each asking again as soon as it is answered, keep the service busy.
	clients int
	// endpoints are asked for in turn.
	endpoints []endpoint
}

type endpoint struct {
	path string
	// weight is its work, where the mean request's is 1. Goodput is counted by weight, so that it
	// does not depend on how many of the slow requests happened to be admitted.
	weight float64
}

func allServices() []service {
	const ms = time.Millisecond
	services := []service{
		{name: "hash-1ms", kind: hashing, hash: ms},
		{name: "hash-4ms", kind: hashing, hash: 4 * ms},
		{name: "hash-20ms", kind: hashing, hash: 20 * ms},
		{name: "two-cores", kind: hashing, hash: 8 * ms, cores: 2},
		{name: "mixed", kind: mixed, hash: 2 * ms, clients: 48},
		{name: "allocating", kind: allocating},
		{name: "grpc", kind: hashing, hash: 4 * ms, grpc: true},
		{name: "postgres", kind: querying},
		{name: "node", kind: node, hash: 4 * ms},
		{
			name: "gunicorn", kind: gunicorn, target: 400 * ms, clients: 2 * gunicornThreads,
			endpoints: waits(append(slices.Repeat([]time.Duration{10 * ms}, 9), 100*ms)...),
		},
	}
	for i := range services {
		s := &services[i]
		s.cores, s.target, s.clients = cmp.Or(s.cores, 1), cmp.Or(s.target, 200*ms), cmp.Or(s.clients, 8)
		if s.endpoints == nil {
			s.endpoints = []endpoint{{path: "/", weight: 1}}
		}
	}
	return services
}

// waits returns the endpoints of gunicorn's service that hold a thread for these times.
func waits(times ...time.Duration) (endpoints []endpoint) {
	var total time.Duration
	for _, d := range times {
		total += d
	}
	for _, d := range times {
		endpoints = append(endpoints, endpoint{fmt.Sprint("/wait/", d.Milliseconds()), float64(len(times)) * float64(d) / float64(total)})
	}
	return endpoints
}

// proxied reports whether the limiter is in a proxy in front of the service, and not inside it.
func (s *service) proxied() bool { return s.kind == node || s.kind == gunicorn }
