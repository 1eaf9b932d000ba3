package grpclimit_test

import (
	"testing"

	"google.golang.org/grpc/codes"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/internal/agenttest"
)

func TestServerExemptsANetworkOnlyOnATrustedWord(t *testing.T) {
	for trusted, want := range map[string]codes.Code{"127.0.0.1": codes.OK, "192.0.2.1": codes.ResourceExhausted} {
		l := agenttest.Limiter(t, "rate: 0/s, key: path, trusted_proxies: ["+trusted+"], exceptions: [{network: 203.0.113.0/24, exempt: true}]")
		ctx := metadata.AppendToOutgoingContext(t.Context(), "x-forwarded-for", "203.0.113.5")
		if _, err := testpb.NewTestServiceClient(dialLimited(t, []*agent.Limiter{l})).EmptyCall(ctx, &testpb.Empty{}); status.Code(err) != want {
			t.Errorf("trusting %s: got %v, want %v", trusted, err, want)
		}
	}
}
