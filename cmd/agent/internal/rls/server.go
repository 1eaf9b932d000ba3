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
// addOther registers what else shares the port.
func (s *Service) Serve(ctx context.Context, port net.Listener, secure *tls.Config, addOther func(grpc.ServiceRegistrar)) error {
	options := []grpc.ServerOption{
		grpc.ForceServerCodecV2(codec{encoding.GetCodecV2(proto.Name)}),
		grpc.NumStreamWorkers(workers), grpc.MaxConcurrentStreams(maxStreams), grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.ConnectionTimeout(drainTimeout),
		// By default, gRPC would hang up on an Envoy that has connection_keepalive set.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Millisecond, PermitWithoutStream: true}),
	}
	if secure != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(secure)))
	}
	server, checks := grpc.NewServer(options...), health.NewServer()
	desc := rlsv3.RateLimitService_ServiceDesc
	desc.Methods = []grpc.MethodDesc{{MethodName: "ShouldRateLimit", Handler: serveCall}}
	server.RegisterService(&desc, s)
	addOther(server)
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
