package main

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"time"

	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/go-kratos/aegis/ratelimit"
	"github.com/go-kratos/aegis/ratelimit/bbr"
	"github.com/platinummonkey/go-concurrency-limits/core"
	"github.com/platinummonkey/go-concurrency-limits/limit"
	"github.com/platinummonkey/go-concurrency-limits/limiter"
	"github.com/platinummonkey/go-concurrency-limits/strategy"
	"github.com/zeromicro/go-zero/core/load"
	"github.com/zeromicro/go-zero/core/logx"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/grpclimit"
	"github.com/flyball/flyball/agent/httplimit"
	"github.com/flyball/flyball/bench/arena/internal/workload"
)

// contender is a limiter, for either protocol.
type contender struct {
	middleware  func(http.Handler) http.Handler
	interceptor grpc.UnaryServerInterceptor
}

func newContender(ctx context.Context, c *config) (contender, error) {
	logx.Disable() // go-zero would pay for a line of log with each refusal
	switch c.contender {
	case "none":
		return wrap(func(context.Context) (func(), bool) { return func() {}, true }), nil
	case "flyball":
		return flyball(ctx, c)
	case "failsafe-go":
		return failsafe(), nil
	case "go-zero":
		return goZero(c), nil
	case "aegis":
		return aegis(c), nil
	case "concurrency-limits":
		return concurrencyLimits()
	}
	return contender{}, fmt.Errorf("-contender: there is no %q", c.contender)
}

func flyball(ctx context.Context, c *config) (contender, error) {
	source := agent.Config{File: c.policyFile}
	if c.etcd != "" {
		source.Etcd = []string{c.etcd}
	}
	a, err := agent.New(ctx, source)
	if err != nil {
		return contender{}, err
	}
	l := a.Limiter(workload.Policy)
	return contender{
		middleware:  func(next http.Handler) http.Handler { return httplimit.Handler(l, next) },
		interceptor: grpclimit.UnaryServerInterceptor(l),
	}, nil
}

func failsafe() contender {
	l := adaptivelimiter.NewWithDefaults[any]()
	return wrap(func(context.Context) (func(), bool) {
		permit, ok := l.TryAcquirePermit()
		if !ok {
			return nil, false
		}
		return permit.Record, true
	})
}

func goZero(c *config) contender {
	shedder := load.NewAdaptiveShedder(load.WithCpuThreshold(cpuThreshold(c, 900, 250*time.Millisecond)))
	return wrap(func(context.Context) (func(), bool) {
		promise, err := shedder.Allow()
		if err != nil {
			return nil, false
		}
		return promise.Pass, true
	})
}

func aegis(c *config) contender {
	l := bbr.NewLimiter(bbr.WithCPUThreshold(cpuThreshold(c, 800, 500*time.Millisecond)))
	return wrap(func(context.Context) (func(), bool) {
		done, err := l.Allow()
		return func() { done(ratelimit.DoneInfo{}) }, err == nil
	})
}

// cpuThreshold corrects the default threshold, in thousandths, of go-zero or aegis. Neither refuses
// until its reading of CPU passes it, and in the arena neither ever would: the reading is a share
// of all the cgroup's cores, whatever the service is pinned to, and is a moving average that starts
// at zero and needs over ten seconds to rise. The result is what they would read when the calm
// ends, had the service kept its own cores at the default threshold until then.
func cpuThreshold(c *config, byDefault float64, sampleEvery time.Duration) int64 {
	const decay = 0.95 // of the average at each sample, in both
	risen := 1 - math.Pow(decay, float64(c.calm)/float64(sampleEvery))
	return int64(byDefault * c.coreShare * risen)
}

// concurrencyLimits uses Vegas, which the library advises for a server.
func concurrencyLimits() (contender, error) {
	const replacedByVegas = 1
	l, err := limiter.NewDefaultLimiterWithDefaults(workload.Policy,
		strategy.NewSimpleStrategy(replacedByVegas), limit.NoopLimitLogger{}, core.EmptyMetricRegistryInstance)
	if err != nil {
		return contender{}, err
	}
	return wrap(func(ctx context.Context) (func(), bool) {
		listener, ok := l.Acquire(ctx)
		if !ok {
			return nil, false
		}
		return listener.OnSuccess, true
	}), nil
}

// wrap puts a peer in front of a service at the least cost: a refusal is a bare status.
func wrap(admit func(context.Context) (done func(), ok bool)) contender {
	refusal := status.Error(codes.ResourceExhausted, "overloaded")
	return contender{
		middleware: func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				done, ok := admit(r.Context())
				if !ok {
					w.WriteHeader(http.StatusTooManyRequests)
					return
				}
				defer done()
				next.ServeHTTP(w, r)
			})
		},
		interceptor: func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
			done, ok := admit(ctx)
			if !ok {
				return nil, refusal
			}
			defer done()
			return next(ctx, request)
		},
	}
}
