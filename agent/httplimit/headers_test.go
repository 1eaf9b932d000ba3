package httplimit_test

import (
	"net/http"
	"testing"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/httplimit"
	"github.com/flyball/flyball/agent/internal/agenttest"
)

func TestClientHeaderIsOnlyForASpentAddress(t *testing.T) {
	l := agenttest.Start(t, "name: p, rate: 1/h, key: ip, scope: instance").Limiter("p")
	for _, c := range []struct {
		key     string
		verdict agent.Verdict
		named   bool
	}{
		{"192.0.2.1", agent.Verdict{Reason: agent.OverRate}, true},
		{"2001:db8::/64", agent.Verdict{Reason: agent.Blocked}, true},
		{"192.0.2.1", agent.Verdict{Reason: agent.OverRate, Remaining: 3}, false}, // a cheaper request would pass
		{"192.0.2.1", agent.Verdict{Reason: agent.Overloaded}, false},
		{"192.0.2.1", agent.Verdict{Reason: agent.Unavailable}, false},
		{"192.0.2.1", agent.Verdict{Shadowed: agent.OverRate}, false},
		{"secret", agent.Verdict{Reason: agent.OverRate}, false},
	} {
		h := http.Header{}
		httplimit.SetHeaders(h, l, agent.Request{Key: c.key}, c.verdict)
		if got := h.Get(httplimit.ClientHeader); (got == c.key) != c.named {
			t.Errorf("%s, %+v: %q", c.key, c.verdict, got)
		}
	}
}
