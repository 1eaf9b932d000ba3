package grpclimit

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/internal/origin"
	"github.com/flyball/flyball/internal/handle"
	"github.com/flyball/flyball/policy"
)

// ReasonTrailer says why a call was refused: an agent.Reason, such as rate or overload.
const ReasonTrailer = "flyball-reason"

// UnaryServerInterceptor refuses, with RESOURCE_EXHAUSTED, the calls that any of the limiters does.
func UnaryServerInterceptor(limiters ...*agent.Limiter) grpc.UnaryServerInterceptor {
	return ServerOptions{Limiters: limiters}.Unary()
}

// StreamServerInterceptor is UnaryServerInterceptor for the opening of a stream.
func StreamServerInterceptor(limiters ...*agent.Limiter) grpc.StreamServerInterceptor {
	return ServerOptions{Limiters: limiters}.Stream()
}

// ServerOptions is for interceptors that supply keys or costs of their own.
//
// A policy's header: source reads metadata, path is the full method name, and ip is the peer.
// Health checks are never limited, since refusing them would get a busy server restarted.
type ServerOptions struct {
	// Limiters must all admit a call. A refusal by one charges none.
	Limiters []*agent.Limiter
	// Adjust can change what is asked of each limiter, after the policy's sources have been read.
	Adjust func(ctx context.Context, fullMethod string, c agent.Claim) agent.Request
}

// Unary returns the interceptor for unary calls.
func (o ServerOptions) Unary() grpc.UnaryServerInterceptor {
	return func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		permit, err := o.admit(ctx, info.FullMethod)
		if err != nil {
			return nil, err
		}
		defer permit.Drop() // in case of a panic
		reply, err := handler(context.WithValue(ctx, permitKey{}, permit), req)
		permit.Done()
		return reply, err
	}
}

// Stream returns the interceptor for streams. A stream is charged once, when it opens, and is then
// treated as agent.Permit.Stream describes. Its first message is its first token.
func (o ServerOptions) Stream() grpc.StreamServerInterceptor {
	return func(srv any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
		ctx := stream.Context()
		permit, err := o.admit(ctx, info.FullMethod)
		if err != nil {
			return err
		}
		defer permit.Drop()
		permit.Stream()
		for _, l := range o.Limiters {
			handle.Streams(l).Add(1)
		}
		return handler(srv, &admittedStream{stream, context.WithValue(ctx, permitKey{}, permit), permit})
	}
}

type permitKey struct{}

type admittedStream struct {
	grpc.ServerStream
	ctx     context.Context
	untimed *agent.Permit // nil once a message has been sent
}

func (s *admittedStream) Context() context.Context { return s.ctx }

func (s *admittedStream) SendMsg(m any) error {
	s.untimed.FirstToken()
	s.untimed = nil
	return s.ServerStream.SendMsg(m)
}

// Settle charges the call its true cost: see agent.Permit.Settle. Call it before the handler
// returns. It reports false if the call did not come through one of these interceptors.
func Settle(ctx context.Context, cost float64) bool {
	permit, ok := ctx.Value(permitKey{}).(*agent.Permit)
	if ok {
		permit.Settle(cost)
	}
	return ok
}

func (o ServerOptions) admit(ctx context.Context, method string) (*agent.Permit, error) {
	if strings.HasPrefix(method, "/grpc.health.v1.Health/") {
		return new(agent.Permit), nil
	}
	claims := make([]agent.Claim, 0, 4)
	for _, l := range o.Limiters {
		c := agent.Claim{Limiter: l, Request: describeCall(ctx, l, method)}
		if o.Adjust != nil {
			c.Request = o.Adjust(ctx, method, c)
		}
		claims = append(claims, c)
	}
	permit, err := agent.AcquireAll(ctx, claims...)
	refusal, refused := errors.AsType[*agent.Refusal](err)
	if !refused {
		return &permit, nil
	}
	if cause := refusal.Unwrap(); cause != nil {
		return nil, status.FromContextError(cause).Err()
	}
	// No header is sent: that would commit the call, and the client could not retry it.
	trailer := metadata.Pairs("grpc-retry-pushback-ms", pushbackMillis(refusal.RetryAfter), ReasonTrailer, refusal.Reason.String())
	_ = grpc.SetTrailer(ctx, trailer) // fails only if the call is already over
	return nil, status.Error(codes.ResourceExhausted, refusal.Error())
}

func describeCall(ctx context.Context, l *agent.Limiter, method string) (req agent.Request) {
	p := l.Policy()
	if p != nil && handle.Params(l).Networks != nil {
		req.Client = origin.Client(peerOf(ctx), metadata.ValueFromIncomingContext(ctx, "x-forwarded-for"), p.TrustedProxies)
	}
	origin.Describe(ctx, p, &req, func(s policy.Source) string {
		switch s.Kind {
		case policy.FromPath:
			return method
		case policy.FromHeader:
			return origin.Sole(metadata.ValueFromIncomingContext(ctx, s.Name))
		case policy.FromIP:
			return origin.ClientIP(peerOf(ctx), metadata.ValueFromIncomingContext(ctx, "x-forwarded-for"), p.TrustedProxies)
		}
		return ""
	})
	return req
}

func peerOf(ctx context.Context) string {
	if from, ok := peer.FromContext(ctx); ok && from.Addr != nil {
		return from.Addr.String()
	}
	return ""
}

// pushbackMillis is never early. Clients obey it exactly, so without jitter those refused together
// would all come back together. A negative value tells them not to retry.
func pushbackMillis(wait time.Duration) string {
	if wait == agent.Forever {
		return "-1"
	}
	millis := wait.Milliseconds() + 1
	return strconv.FormatInt(min(millis+rand.Int64N(millis/5+10), math.MaxInt32), 10)
}
