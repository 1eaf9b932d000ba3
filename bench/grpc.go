package main

import (
	"context"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/flyball/flyball/agent/grpclimit"
	"github.com/flyball/flyball/bench/internal/scope"
)

// grpcRows make empty calls through one loopback connection, with and without an interceptor.
func grpcRows() []row {
	with := func(side string, limited func(*scope.T) *grpc.ClientConn) row {
		return throughputRow("gRPC "+side+" interceptor, 64 callers", "calls/s", 0, func(t *scope.T) []contender {
			ours, plain := limited(t), dial(t, serveEmpty(t))
			return []contender{
				{"flyball", callsPerSecond(func(string) bool { return unaryCall(ours) }, "")},
				{"no interceptor", callsPerSecond(func(string) bool { return unaryCall(plain) }, "")},
			}
		})
	}
	return []row{
		with("server", func(t *scope.T) *grpc.ClientConn {
			l := embed(t, ampleRate+", key: ip, scope: instance")
			return dial(t, serveEmpty(t, grpc.UnaryInterceptor(grpclimit.UnaryServerInterceptor(l))))
		}),
		with("client", func(t *scope.T) *grpc.ClientConn {
			return dial(t, serveEmpty(t), grpc.WithUnaryInterceptor(new(grpclimit.Client).Unary))
		}),
	}
}

func unaryCall(conn *grpc.ClientConn) bool {
	return conn.Invoke(context.Background(), "/bench/Unary", new(emptypb.Empty), new(emptypb.Empty)) == nil
}

func serveEmpty(t *scope.T, options ...grpc.ServerOption) string {
	info, echo := &grpc.UnaryServerInfo{FullMethod: "/bench/Unary"}, func(_ context.Context, req any) (any, error) { return req, nil }
	unary := func(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
		req := new(emptypb.Empty)
		if err := decode(req); err != nil || intercept == nil {
			return req, err
		}
		return intercept(ctx, req, info, echo)
	}
	server, port := grpc.NewServer(options...), loopback(t)
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: "bench",
		Methods:     []grpc.MethodDesc{{MethodName: "Unary", Handler: unary}},
	}, nil)
	go func() { _ = server.Serve(port) }()
	t.Cleanup(server.Stop)
	return port.Addr().String()
}

func loopback(t *scope.T) net.Listener {
	port, err := net.Listen("tcp", "127.0.0.1:0")
	t.Must(err)
	return port
}

func dial(t *scope.T, addr string, options ...grpc.DialOption) *grpc.ClientConn {
	conn, err := grpc.NewClient(addr, append(options, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	t.Must(err)
	t.Cleanup(func() { conn.Close() })
	return conn
}
