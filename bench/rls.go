package main

import (
	"context"

	ratelimitv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"

	"github.com/flyball/flyball/bench/internal/scope"
	"github.com/flyball/flyball/internal/testserver"
)

const rlsRules = "{domain: bench, descriptors: [{key: user, rate_limit: {unit: minute, requests_per_unit: 1000000}}]}"

// rlsRows call each server, in a process of its own, through one loopback connection.
func rlsRows() []row {
	contenders := func(redis bool) func(*scope.T) []contender {
		return func(t *scope.T) []contender {
			return []contender{{"flyball", rlsDecisions(t, startRLS(t, redis))}, {"do-nothing gRPC server", rlsDecisions(t, startBareServer(t, "-rls"))}}
		}
	}
	return []row{
		throughputRow("RLS with Redis, 64 callers, 1,000 keys", "decisions/s", 0.9, contenders(true)),
		throughputRow("RLS without Redis, 64 callers, 1,000 keys", "decisions/s", 0.9, contenders(false)),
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

func rlsDecisions(t *scope.T, addr string) func(*scope.T) float64 {
	client := rlsv3.NewRateLimitServiceClient(dial(t, addr))
	allow := func(key string) bool {
		resp, err := client.ShouldRateLimit(context.Background(), &rlsv3.RateLimitRequest{Domain: "bench", Descriptors: []*ratelimitv3.RateLimitDescriptor{
			{Entries: []*ratelimitv3.RateLimitDescriptor_Entry{{Key: "user", Value: key}}},
		}})
		return err == nil && resp.OverallCode == rlsv3.RateLimitResponse_OK
	}
	return callsPerSecond(allow, userKeys(1000)...)
}
