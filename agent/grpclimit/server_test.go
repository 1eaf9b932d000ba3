package grpclimit_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"strconv"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/grpclimit"
	"github.com/flyball/flyball/agent/internal/agenttest"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/policy"
)

type limitedService struct {
	testpb.UnimplementedTestServiceServer
}

func (limitedService) EmptyCall(context.Context, *testpb.Empty) (*testpb.Empty, error) {
	return &testpb.Empty{}, nil
}

func (limitedService) UnaryCall(ctx context.Context, r *testpb.SimpleRequest) (*testpb.SimpleResponse, error) {
	grpclimit.Settle(ctx, float64(r.ResponseSize))
	return &testpb.SimpleResponse{}, nil
}

func (limitedService) FullDuplexCall(stream testpb.TestService_FullDuplexCallServer) error {
	if err := stream.Send(&testpb.StreamingOutputCallResponse{}); err != nil {
		return err
	}
	_, err := stream.Recv()
	return err
}

func dialLimited(t *testing.T, limiters []*agent.Limiter, options ...grpc.DialOption) *grpc.ClientConn {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer(grpc.UnaryInterceptor(grpclimit.UnaryServerInterceptor(limiters...)),
		grpc.StreamInterceptor(grpclimit.StreamServerInterceptor(limiters...)))
	testpb.RegisterTestServiceServer(server, limitedService{})
	healthpb.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	conn, err := grpc.NewClient(listener.Addr().String(), append(options, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestServerRefusesWithPushbackInTrailersOnly(t *testing.T) {
	l := agenttest.Start(t, "name: p, rate: 1/h").Limiter("p")
	conn := dialLimited(t, []*agent.Limiter{l})
	client := testpb.NewTestServiceClient(conn)
	if _, err := client.UnaryCall(t.Context(), &testpb.SimpleRequest{ResponseSize: 2}); err != nil {
		t.Fatal(err)
	}
	seen := map[int]bool{}
	for range 5 {
		var header, trailer metadata.MD
		_, err := client.EmptyCall(t.Context(), &testpb.Empty{}, grpc.Header(&header), grpc.Trailer(&trailer))
		if status.Code(err) != codes.ResourceExhausted || len(header) > 0 || fmt.Sprint(trailer.Get(grpclimit.ReasonTrailer)) != "[rate]" {
			t.Fatalf("got %v, header %v, trailer %v", err, header, trailer)
		}
		millis, _ := strconv.Atoi(trailer.Get("grpc-retry-pushback-ms")[0])
		if wait := time.Duration(millis) * time.Millisecond; wait < 115*time.Minute || wait > 145*time.Minute {
			t.Errorf("pushback %v, want the 2h that the settled cost takes, and up to a fifth more", wait)
		}
		seen[millis/1000] = true
	}
	if len(seen) == 1 {
		t.Error("no jitter")
	}
	if _, err := healthpb.NewHealthClient(conn).Check(t.Context(), &healthpb.HealthCheckRequest{}); err != nil {
		t.Errorf("health check: %v", err)
	}
}

func TestServerPushbackGetsAStockClientThroughOnItsRetry(t *testing.T) {
	l := agenttest.Start(t, "name: p, rate: 4/s, burst: 1").Limiter("p")
	client := testpb.NewTestServiceClient(dialLimited(t, []*agent.Limiter{l}, grpc.WithDefaultServiceConfig(`{"methodConfig": [{"name": [{}],
		"retryPolicy": {"maxAttempts": 2, "initialBackoff": "0.001s", "maxBackoff": "0.001s", "backoffMultiplier": 1,
		"retryableStatusCodes": ["RESOURCE_EXHAUSTED"]}}]}`)))
	for range 3 {
		if _, err := client.EmptyCall(t.Context(), &testpb.Empty{}); err != nil {
			t.Error(err)
		}
	}
}

func TestServerKeys(t *testing.T) {
	for source, key := range map[string]string{"header:X-Api-Key": "k1", "ip": "127.0.0.1", "path": "/grpc.testing.testservice/emptycall"} {
		l := agenttest.Start(t, "name: p, rate: 1/h, scope: instance, key: '"+source+"'").Limiter("p")
		ctx := metadata.AppendToOutgoingContext(t.Context(), "x-api-key", "k1", "x-forwarded-for", "192.0.2.1")
		_, err := testpb.NewTestServiceClient(dialLimited(t, []*agent.Limiter{l})).EmptyCall(ctx, &testpb.Empty{})
		if err != nil || l.AllowKey(key) {
			t.Errorf("%s: %s was not charged (%v)", source, key, err)
		}
	}
}

func TestServerStreamsHoldAFixedCapUntilAborted(t *testing.T) {
	a := agenttest.Start(t, "name: guard, rate: 1000/s, adapt: {p99: 1s}", "name: cap, concurrency: 1")
	guard, fixed := a.Limiter("guard"), a.Limiter("cap")
	client := testpb.NewTestServiceClient(dialLimited(t, []*agent.Limiter{guard, fixed}))
	open := func(ctx context.Context) error {
		stream, err := client.FullDuplexCall(ctx)
		if err == nil {
			_, err = stream.Recv()
		}
		return err
	}
	for range 100 {
		ctx, cancel := context.WithCancel(t.Context())
		if first, second := open(ctx), open(ctx); first != nil || status.Code(second) != codes.ResourceExhausted || guard.Stats().InFlight != 0 {
			t.Errorf("got %v, then %v, with %d in the guard", first, second, guard.Stats().InFlight)
		}
		cancel()
		testserver.Eventually(t, "the slot", func() bool { return fixed.Stats().InFlight == 0 })
	}
	if s := guard.Stats(); s.Latency.Sum != 0 || s.Cost[agent.Admitted] != 100 {
		t.Errorf("latency %vs and cost %v, want 0 and 100", s.Latency.Sum, s.Cost[agent.Admitted])
	}
}

func TestServerPanicReturnsTheSlot(t *testing.T) {
	l := agenttest.Start(t, "name: p, concurrency: 1").Limiter("p")
	defer func() {
		if recover() == nil || l.Stats().InFlight != 0 {
			t.Error("the panic was swallowed, or its slot kept")
		}
	}()
	_, _ = grpclimit.UnaryServerInterceptor(l)(t.Context(), nil, &grpc.UnaryServerInfo{}, func(context.Context, any) (any, error) { panic("broken") })
}

func ExampleUnaryServerInterceptor() {
	ctx := context.Background()
	a, err := agent.New(ctx, agent.Config{Policies: []policy.Policy{{Name: "api", Rate: policy.Rate{Count: 1, Period: time.Hour}}}})
	if err != nil {
		log.Fatal(err)
	}
	defer a.Close()

	// A server takes this through grpc.ChainUnaryInterceptor.
	intercept := grpclimit.UnaryServerInterceptor(a.Limiter("api"))
	for range 2 {
		_, err := intercept(ctx, nil, &grpc.UnaryServerInfo{FullMethod: "/shop.Orders/Place"},
			func(context.Context, any) (any, error) { return "placed", nil })
		fmt.Println(status.Code(err))
	}
	// Output:
	// OK
	// ResourceExhausted
}
