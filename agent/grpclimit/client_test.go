package grpclimit_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/grpclimit"
	"github.com/flyball/flyball/agent/internal/agenttest"
	"github.com/flyball/flyball/limiter"
)

type scriptedService struct {
	testpb.UnimplementedTestServiceServer
}

func (scriptedService) EmptyCall(_ context.Context, in *testpb.Empty) (*testpb.Empty, error) {
	return in, nil
}

func (scriptedService) StreamingOutputCall(_ *testpb.StreamingOutputCallRequest, out testpb.TestService_StreamingOutputCallServer) error {
	err := out.Send(&testpb.StreamingOutputCallResponse{})
	<-out.Context().Done()
	return err
}

// dialPaced serves in memory, so that it works on virtual time.
func dialPaced(t *testing.T, c *grpclimit.Client, opts ...grpc.ServerOption) testpb.TestServiceClient {
	t.Helper()
	port, server := bufconn.Listen(1<<16), grpc.NewServer(opts...)
	testpb.RegisterTestServiceServer(server, scriptedService{})
	go func() { _ = server.Serve(port) }()
	conn, err := grpc.NewClient("passthrough:///api", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return port.DialContext(ctx) }),
		grpc.WithUnaryInterceptor(c.Unary), grpc.WithStreamInterceptor(c.Stream))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close(); server.Stop() })
	return testpb.NewTestServiceClient(conn)
}

func TestClientRetriesOnlyWhenInvited(t *testing.T) {
	for _, c := range []struct {
		code       codes.Code
		pushback   string
		idempotent bool
		calls      int64
		atLeast    time.Duration
	}{
		{codes.ResourceExhausted, "2000", false, 4, 6 * time.Second},
		{codes.ResourceExhausted, "0", false, 4, 700 * time.Millisecond},
		{codes.Unavailable, "2000", false, 4, 6 * time.Second},
		{codes.ResourceExhausted, "2147483647", false, 1, 0},
		{codes.ResourceExhausted, "9223372037000", true, 1, 0},
		{codes.ResourceExhausted, "-1", true, 1, 0},
		{codes.ResourceExhausted, "junk", true, 1, 0},
		{codes.ResourceExhausted, "", false, 1, 0},
		{codes.ResourceExhausted, "", true, 4, 700 * time.Millisecond},
		{codes.Unavailable, "", true, 1, 0},
		{codes.Internal, "10", true, 1, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			var calls atomic.Int64
			client := dialPaced(t, &grpclimit.Client{Idempotent: func(string) bool { return c.idempotent }},
				grpc.UnaryInterceptor(func(ctx context.Context, _ any, _ *grpc.UnaryServerInfo, _ grpc.UnaryHandler) (any, error) {
					if calls.Add(1); c.pushback != "" {
						_ = grpc.SetTrailer(ctx, metadata.Pairs("grpc-retry-pushback-ms", c.pushback))
					}
					return nil, status.Error(c.code, "no")
				}))
			start := time.Now()
			_, err := client.EmptyCall(t.Context(), &testpb.Empty{})
			if status.Code(err) != c.code || calls.Load() != c.calls || time.Since(start) < c.atLeast {
				t.Errorf("%+v: %v after %d calls in %v", c, err, calls.Load(), time.Since(start))
			}
		})
	}
}

func TestClientAtTenTimesTheAllowance(t *testing.T) {
	for _, algorithm := range []limiter.Algorithm{limiter.TokenBucket, limiter.FixedWindow} {
		synctest.Test(t, func(t *testing.T) {
			l := agenttest.Limiter(t, "rate: 20/s, algorithm: "+string(algorithm))
			client := dialPaced(t, &grpclimit.Client{MaxWait: 2 * time.Second}, grpc.UnaryInterceptor(grpclimit.UnaryServerInterceptor(l)))
			var calls sync.WaitGroup
			for range 200 * 60 {
				calls.Go(func() { _, _ = client.EmptyCall(t.Context(), &testpb.Empty{}) })
				time.Sleep(5 * time.Millisecond)
			}
			counts := l.Stats().Requests
			calls.Wait()
			share, saved := float64(counts[agent.Admitted])/(20*61), 1-float64(counts[agent.OverRate])/(180*60-20)
			t.Logf("%s: %.1f%% of the allowance, %.1f%% fewer doomed calls", algorithm, 100*share, 100*saved)
			if share < 0.95 || saved < 0.9 {
				t.Fail()
			}
		})
	}
}

func TestClientLearnsFromARefusedStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := agenttest.Limiter(t, "rate: 1/m")
		client := dialPaced(t, &grpclimit.Client{MaxWait: time.Second}, grpc.StreamInterceptor(grpclimit.StreamServerInterceptor(l)))
		for i, want := range []codes.Code{codes.OK, codes.ResourceExhausted} {
			stream, err := client.StreamingOutputCall(t.Context(), &testpb.StreamingOutputCallRequest{})
			if err != nil {
				t.Fatal(err)
			}
			_, err = stream.Recv()
			if status.Code(err) != want {
				t.Fatalf("stream %d: %v", i, err)
			}
		}
		_, err := client.StreamingOutputCall(t.Context(), &testpb.StreamingOutputCallRequest{})
		if status.Code(err) != codes.ResourceExhausted || !errors.Is(err, agent.ErrRefused) {
			t.Errorf("got %v, want a refusal before sending", err)
		}
	})
}

func TestClientStreamHoldsItsPlaceUntilItEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := dialPaced(t, &grpclimit.Client{Limiter: agenttest.Limiter(t, "concurrency: 1")})
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		start := time.Now()
		if _, err := client.StreamingOutputCall(ctx, &testpb.StreamingOutputCallRequest{}); err != nil {
			t.Fatal(err)
		}
		if _, err := client.EmptyCall(t.Context(), &testpb.Empty{}); err != nil || time.Since(start) < 3*time.Second {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
		if _, err := client.EmptyCall(ctx, &testpb.Empty{}); status.Code(err) != codes.DeadlineExceeded {
			t.Errorf("got %v past the deadline", err)
		}
	})
}

func ExampleClient() {
	paced := &grpclimit.Client{}
	conn, err := grpc.NewClient("localhost:50051", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithUnaryInterceptor(paced.Unary), grpc.WithStreamInterceptor(paced.Stream))
	if err != nil {
		fmt.Println(err)
		return
	}
	defer conn.Close()
	fmt.Println(conn.Target())
	// Output: localhost:50051
}
