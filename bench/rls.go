package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"

	ratelimitv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"

	"github.com/flyball/flyball/bench/internal/scope"
	"github.com/flyball/flyball/internal/testserver"
)

const (
	rlsRules = "{domain: bench, descriptors: [{key: user, rate_limit: {unit: hour, requests_per_unit: 1000}}]}"
	// rlsKeys are used in turn, so none is hot and every decision with Redis is a call to it.
	rlsKeys = 100_000
)

// rlsRows call each server, in a process of its own, through one loopback connection.
func rlsRows() []row {
	add := func(name string, ratio float64, redis bool, peerName string, peer func(*scope.T) string) row {
		return throughputRow(name, "decisions/s", ratio, func(t *scope.T) []contender {
			return []contender{{"flyball", rlsDecisions(t, startRLS(t, redis))}, {peerName, rlsDecisions(t, peer(t))}}
		})
	}
	doNothing := func(t *scope.T) string { return startBareServer(t, "-rls") }
	return []row{
		add("RLS with Redis, 100,000 keys", 0.85, true, "do-nothing gRPC server", doNothing),
		add("RLS with Redis, 100,000 keys, beside Envoy's", 2, true, "envoyproxy/ratelimit", startEnvoyRatelimit),
		add("RLS without Redis, 100,000 keys", 0.9, false, "do-nothing gRPC server", doNothing),
	}
}

// startRLS runs the agent program, and returns the address of its rate limit service.
func startRLS(t *scope.T, redis bool) string {
	addr := testserver.FreeAddr(t)
	flags := []string{"--rls.listen-address=" + addr, "--envoy.config=" + t.File("rules.yaml", []byte(rlsRules))}
	if redis {
		flags = append(flags, "--redis.url="+testserver.StartRedis(t).URL, "--redis.timeout=1s")
	}
	web := startProgram(t, "agent", flags...)
	t.Cleanup(func() {
		samples := metricsOf(t, web)
		requests, fallbacks := total(samples, "flyball_requests_admitted_total"), total(samples, "flyball_fallback_decisions_total")
		if requests == 0 || fallbacks > 0 {
			t.Errorf("the rule admitted %v requests, and the fallback made %v decisions", requests, fallbacks)
		}
	})
	return addr
}

// startEnvoyRatelimit runs the version that ./ratelimit pins, and returns its gRPC address.
func startEnvoyRatelimit(t *scope.T) string {
	root, redis := t.TempDir(), testserver.StartRedis(t)
	program, rules := filepath.Join(root, "ratelimit"), filepath.Join(root, "config", "rules.yaml")
	// Not by run, since the first build fetches and compiles more than patience allows for on a slow machine.
	build := exec.CommandContext(context.Background(), "go", "build", "-C", "ratelimit", "-o", program, "tool")
	build.Stderr = os.Stderr
	t.Must(build.Run())
	t.Must(os.Mkdir(filepath.Dir(rules), 0o700))
	t.Must(os.WriteFile(rules, []byte(rlsRules), 0o600))
	addr := testserver.FreeAddr(t)
	testserver.Start(t, testserver.Listens(addr), "env",
		"GRPC_HOST=127.0.0.1", "GRPC_PORT="+testserver.Port(addr), "HOST=127.0.0.1", "PORT=0", "DEBUG_HOST=127.0.0.1", "DEBUG_PORT=0",
		"RUNTIME_ROOT="+root, "RUNTIME_WATCH_ROOT=false", "USE_STATSD=false", "DISABLE_STATS=true",
		"REDIS_SOCKET_TYPE=tcp", "REDIS_URL="+redis.Addr,
		"REDIS_PIPELINE_WINDOW=150us", // as its README advises for throughput
		program)
	t.Cleanup(func() {
		if keys := redis.Do("dbsize").(int64); keys < rlsKeys {
			t.Errorf("envoyproxy/ratelimit counted only %d keys", keys)
		}
	})
	return addr
}

// rlsDecisions shows the server every key before its first turn. Each turn goes on from the last one's key.
func rlsDecisions(t *scope.T, addr string) func(*scope.T) float64 {
	client, keys := rlsv3.NewRateLimitServiceClient(dial(t, addr)), userKeys(rlsKeys)
	allow := func(key string) bool {
		resp, err := client.ShouldRateLimit(context.Background(), &rlsv3.RateLimitRequest{Domain: "bench", Descriptors: []*ratelimitv3.RateLimitDescriptor{
			{Entries: []*ratelimitv3.RateLimitDescriptor_Entry{{Key: "user", Value: key}}},
		}})
		return err == nil && resp.OverallCode == rlsv3.RateLimitResponse_OK
	}
	var sent atomic.Int64
	measure := sustained(allow, serverTurn, func(int64) string { return keys[sent.Add(1)%rlsKeys] })
	for sent.Load() < rlsKeys {
		measure(t)
	}
	return measure
}
