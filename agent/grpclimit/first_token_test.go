package grpclimit_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"

	"github.com/flyball/flyball/agent/grpclimit"
	"github.com/flyball/flyball/agent/internal/agenttest"
)

type discardingStream struct{ grpc.ServerStream }

func (discardingStream) Context() context.Context { return context.Background() }
func (discardingStream) SendMsg(any) error        { return nil }

func TestAStreamsFirstMessageIsItsFirstToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := agenttest.Limiter(t, "adapt: {first_token: 30s}")
		_ = grpclimit.StreamServerInterceptor(l)(nil, discardingStream{}, &grpc.StreamServerInfo{}, func(_ any, stream grpc.ServerStream) error {
			for range 3 {
				time.Sleep(time.Second)
				_ = stream.SendMsg(nil)
			}
			if s := l.Stats(); s.InFlight != 1 || s.Latency.Sum != 1 {
				t.Errorf("%d in flight and a latency of %vs, want 1 and 1s", s.InFlight, s.Latency.Sum)
			}
			return nil
		})
		if got := l.Stats().InFlight; got != 0 {
			t.Errorf("%d in flight after the end", got)
		}
	})
}
