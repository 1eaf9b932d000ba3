package grpclimit

import (
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/internal/caller"
)

// Client holds interceptors that keep a gRPC client under the rate limits of the servers it calls.
// They slow down on RESOURCE_EXHAUSTED and obey grpc-retry-pushback-ms. A call that cannot be
// sent in time fails with RESOURCE_EXHAUSTED, in an error that wraps an *agent.Refusal.
//
// The zero Client is ready to use. It is safe for concurrent use, and its fields must not change
// after the first call. It paces as package httplimit describes.
type Client struct {
	// Rate, if positive, is the most calls a second to send to each target, after a first Burst (default 1).
	Rate, Burst float64
	// Limiter, if set, must admit each attempt too. The call's Key is its key.
	Limiter *agent.Limiter
	// Key names the allowance that a call draws on. The default is the connection's target.
	// Names appear in errors, so leave secrets out.
	Key func(ctx context.Context, target, method string) string
	// Idempotent says which methods may be retried after a RESOURCE_EXHAUSTED that has no
	// pushback, and so may have come from the handler itself. By default none may.
	Idempotent func(method string) bool
	// MaxWait is how long after it was made a call may still be sent or retried.
	// The default is a minute; a negative value never waits.
	MaxWait time.Duration
	// MaxRetries is the most retries of one call. The default is 3; a negative value means none.
	MaxRetries int

	once   sync.Once
	caller *caller.Caller
}

// Unary is a grpc.UnaryClientInterceptor.
func (c *Client) Unary(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	var result error
	attempt, err := c.shared().Do(ctx, c.key(ctx, cc, method), func() caller.Outcome {
		var trailer metadata.MD
		result = invoke(ctx, method, req, reply, cc, append(slices.Clip(opts), grpc.Trailer(&trailer))...)
		return judgeCall(result, trailer, c.Idempotent != nil && c.Idempotent(method))
	})
	if err != nil {
		return unsentError{err}
	}
	if attempt.Permit != nil {
		attempt.Permit.Done()
	}
	return result
}

// Stream is a grpc.StreamClientInterceptor. It paces the opening of streams and learns from their
// refusals, but does not retry them: that would mean keeping every message sent.
func (c *Client) Stream(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	attempt, err := c.shared().Begin(ctx, c.key(ctx, cc, method))
	if err != nil {
		return nil, unsentError{err}
	}
	done := func() {}
	if attempt.Permit != nil {
		attempt.Permit.Stream()
		done, attempt.Permit = sync.OnceFunc(attempt.Permit.Done), nil
		opts = append(slices.Clip(opts), grpc.OnFinish(func(error) { done() }))
	}
	stream, err := open(ctx, desc, cc, method, opts...)
	if err != nil {
		done()
		attempt.Observe(judgeCall(err, nil, false))
		return nil, err
	}
	return &pacedStream{ClientStream: stream, attempt: attempt}, nil
}

func (c *Client) shared() *caller.Caller {
	c.once.Do(func() {
		c.caller = caller.New(caller.Config{Rate: c.Rate, Burst: c.Burst, Limiter: c.Limiter, MaxWait: c.MaxWait, MaxRetries: c.MaxRetries})
	})
	return c.caller
}

func (c *Client) key(ctx context.Context, cc *grpc.ClientConn, method string) string {
	if c.Key != nil {
		return c.Key(ctx, cc.Target(), method)
	}
	return cc.Target()
}

// pacedStream reports the first thing that comes back: a message, the end, or a refusal.
type pacedStream struct {
	grpc.ClientStream
	attempt  caller.Attempt
	observed bool
}

func (s *pacedStream) RecvMsg(m any) error {
	err := s.ClientStream.RecvMsg(m)
	if !s.observed {
		s.observed = true
		var outcome caller.Outcome
		if err != nil && !errors.Is(err, io.EOF) {
			outcome = judgeCall(err, s.Trailer(), false)
		}
		s.attempt.Observe(outcome)
	}
	return err
}

// judgeCall says whether a call was refused, and whether it may be made again.
func judgeCall(err error, trailer metadata.MD, idempotent bool) (o caller.Outcome) {
	st := status.Convert(err)
	pushback := trailer.Get("grpc-retry-pushback-ms")
	switch code := st.Code(); {
	case code != codes.ResourceExhausted && code != codes.Unavailable:
		return o
	case len(pushback) == 0:
		// grpc-go gives RESOURCE_EXHAUSTED for an oversized message too.
		o.Failed = code == codes.Unavailable || strings.Contains(st.Message(), "larger than max")
		o.Refused, o.Retry = !o.Failed, !o.Failed && idempotent
		return o
	}
	// Pushback is an invitation to retry, unless it is negative or malformed.
	o.Refused = true
	if ms, err := strconv.ParseInt(pushback[0], 10, 32); err == nil && ms >= 0 && len(pushback) == 1 {
		o.RetryAfter, o.Retry = time.Duration(ms)*time.Millisecond, true
	}
	return o
}

// unsentError gives a refusal or a context's error a gRPC status.
type unsentError struct{ error }

func (e unsentError) Unwrap() error { return e.error }

func (e unsentError) GRPCStatus() *status.Status {
	if errors.Is(e.error, agent.ErrRefused) {
		return status.New(codes.ResourceExhausted, e.Error())
	}
	return status.FromContextError(e.error)
}
