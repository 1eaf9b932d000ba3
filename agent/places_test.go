package agent_test

import (
	"testing"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/internal/agenttest"
)

func TestAKeysPlaceOutlastsAStreamButNotAnotherPolicysRefusal(t *testing.T) {
	a := agenttest.Start(t, "name: cap, concurrency: 1, key: caller, scope: instance", "name: closed, rate: 0/s")
	ann := agent.Claim{Limiter: a.Limiter("cap"), Request: agent.Request{Key: "ann"}}
	if _, err := agent.AcquireAll(t.Context(), ann, agent.Claim{Limiter: a.Limiter("closed")}); err == nil {
		t.Fatal("admitted under a rate of zero")
	}
	stream, err := agent.AcquireAll(t.Context(), ann)
	if err != nil {
		t.Fatalf("the refused request kept its place: %v", err)
	}
	stream.Stream()
	if _, err := agent.AcquireAll(t.Context(), ann); err == nil {
		t.Error("the stream gave up its place")
	}
	stream.Done()
	if _, err := agent.AcquireAll(t.Context(), ann); err != nil {
		t.Errorf("after the stream: %v", err)
	}
}
