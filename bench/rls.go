package main

import (
	"context"
	"log/slog"
	"time"

	ratelimitv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"golang.org/x/sync/errgroup"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/redislimit"
	"github.com/flyball/flyball/bench/internal/scope"
	"github.com/flyball/flyball/internal/rls"
	"github.com/flyball/flyball/internal/rls/envoyconfig"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

const rlsRules = "{domain: bench, descriptors: [{key: user, rate_limit: {unit: minute, requests_per_unit: 1000000}}]}"

// rlsRows call both servers through one loopback connection from the same process.
func rlsRows() []row {
	contenders := func(redis bool) func(*scope.T) []contender {
		return func(t *scope.T) []contender {
			return []contender{{"flyball", rlsDecisions(t, rlsService(t, redis))}, {"do-nothing gRPC server", rlsDecisions(t, alwaysOK{})}}
		}
	}
	return []row{
		throughputRow("RLS with Redis, 64 callers, 1,000 keys", "decisions/s", 0.9, contenders(true)),
		throughputRow("RLS without Redis, 64 callers, 1,000 keys", "decisions/s", 0.9, contenders(false)),
	}
}

type alwaysOK struct{}

func (alwaysOK) ShouldRateLimit(context.Context, *rlsv3.RateLimitRequest) (*rlsv3.RateLimitResponse, error) {
	return &rlsv3.RateLimitResponse{OverallCode: rlsv3.RateLimitResponse_OK}, nil
}

func rlsService(t *scope.T, redis bool) *rls.Service {
	cfg, log := agent.Config{Policies: []policy.Policy{}}, slog.New(slog.DiscardHandler)
	if redis {
		client, err := redislimit.New(context.Background(), redislimit.Config{URL: testserver.StartRedis(t).URL, Timeout: time.Second, Logger: log})
		t.Must(err)
		t.Cleanup(func() { _ = client.Close() })
		cfg.Redis = client
	}
	a, path := startAgent(t, cfg), t.File("rules.yaml", []byte(rlsRules))
	service := rls.New(a, rls.Options{Redis: redis, Log: log})
	files, err := service.Follow(&envoyconfig.Source{Path: path})
	t.Must(err)
	t.Cleanup(files.Close)
	t.Cleanup(func() {
		if stats := a.Limiter(a.Status().Policies[0]).Stats(); stats.Fallbacks > 0 || stats.Requests[limiter.Admitted] == 0 {
			t.Errorf("the rule admitted %v, and the fallback made %d decisions", stats.Requests[limiter.Admitted], stats.Fallbacks)
		}
	})
	return service
}

func rlsDecisions(t *scope.T, service rlsv3.RateLimitServiceServer) func(*scope.T) float64 {
	port := loopback(t)
	ctx, stop := context.WithCancel(context.Background())
	var serving errgroup.Group
	serving.Go(func() error { return rls.Serve(ctx, port, service, nil) })
	t.Cleanup(func() { stop(); _ = serving.Wait() })
	client := rlsv3.NewRateLimitServiceClient(dial(t, port.Addr()))
	allow := func(key string) bool {
		resp, err := client.ShouldRateLimit(ctx, &rlsv3.RateLimitRequest{Domain: "bench", Descriptors: []*ratelimitv3.RateLimitDescriptor{
			{Entries: []*ratelimitv3.RateLimitDescriptor_Entry{{Key: "user", Value: key}}},
		}})
		return err == nil && resp.OverallCode == rlsv3.RateLimitResponse_OK
	}
	return callsPerSecond(allow, userKeys(1000)...)
}
