package rls

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/mem"
)

const (
	drainTimeout = 5 * time.Second
	maxStreams   = 1024 // on one connection
	// workers keep their grown stacks from call to call. A call that waits for Redis holds one, and
	// when all are busy a call gets a new goroutine.
	workers = 128
)

// Serve answers gRPC on port, over TLS unless secure is nil. When ctx ends it fails its health
// checks, tells clients to go elsewhere, and gives calls in progress a few seconds to finish.
func Serve(ctx context.Context, port net.Listener, service rlsv3.RateLimitServiceServer, secure *tls.Config) error {
	options := []grpc.ServerOption{
		grpc.ForceServerCodecV2(codec{encoding.GetCodecV2(proto.Name)}),
		grpc.NumStreamWorkers(workers), grpc.MaxConcurrentStreams(maxStreams), grpc.MaxHeaderListSize(maxRequestBytes),
		grpc.ConnectionTimeout(drainTimeout),
		// By default, gRPC would hang up on an Envoy that has connection_keepalive set.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Millisecond, PermitWithoutStream: true}),
	}
	if secure != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(secure)))
	}
	server, checks := grpc.NewServer(options...), health.NewServer()
	desc := rlsv3.RateLimitService_ServiceDesc
	desc.Methods = []grpc.MethodDesc{{MethodName: "ShouldRateLimit", Handler: handle}}
	server.RegisterService(&desc, service)
	grpc_health_v1.RegisterHealthServer(server, checks)
	for _, name := range []string{desc.ServiceName, "ratelimit"} { // the second is envoyproxy/ratelimit's
		checks.SetServingStatus(name, grpc_health_v1.HealthCheckResponse_SERVING)
	}

	defer server.Stop()
	defer context.AfterFunc(ctx, func() {
		checks.Shutdown()
		defer time.AfterFunc(drainTimeout, server.Stop).Stop()
		server.GracefulStop()
	})()
	if err := server.Serve(port); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

// incoming carries a decoding error past gRPC, which would blame the server with Internal.
type incoming struct {
	request rlsv3.RateLimitRequest
	fault   error
}

func handle(service any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) { //nolint:revive // gRPC sets the order
	in := new(incoming)
	if err := decode(in); err != nil {
		return nil, err
	}
	if in.fault != nil {
		return nil, in.fault
	}
	return service.(rlsv3.RateLimitServiceServer).ShouldRateLimit(ctx, &in.request)
}

type codec struct{ encoding.CodecV2 }

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	switch in, ok := v.(*incoming); {
	case !ok:
		return c.CodecV2.Unmarshal(data, v)
	case data.Len() > maxRequestBytes:
		in.fault = invalidf("the request is over %d bytes", maxRequestBytes)
	case c.CodecV2.Unmarshal(data, &in.request) != nil:
		in.fault = invalidf("the request is not a RateLimitRequest, or has text that is not UTF-8")
	}
	return nil
}
