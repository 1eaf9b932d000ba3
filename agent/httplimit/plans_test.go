package httplimit_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/httplimit"
	"github.com/flyball/flyball/agent/internal/agenttest"
)

func TestHeadersStateThePlansLimit(t *testing.T) {
	l := agenttest.Limiter(t, "rate: 1/d, key: ip, plan: 'header:X-Plan', plans: {pro: {rate: 5/h}}")
	h := httplimit.Handler(l, http.NotFoundHandler())
	for _, c := range []struct{ header, set, quota, usage string }{
		{"", "", `"api";q=1;w=86400`, `"api";r=0;`},
		{"gold", "", `"api";q=1;w=86400`, `"api";r=0;`},
		{"pro", "", `"api";q=5;w=3600`, `"api";r=3;`},
		{"", "pro", `"api";q=5;w=3600`, `"api";r=2;`},
		{"pro", "gold", `"api";q=1;w=86400`, `"api";r=0;`},
	} {
		w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(agent.WithPlan(t.Context(), c.set), http.MethodGet, "/", nil)
		r.Header.Set("X-Plan", c.header)
		h.ServeHTTP(w, r)
		if got := w.Header(); got.Get("RateLimit-Policy") != c.quota || !strings.HasPrefix(got.Get("RateLimit"), c.usage) {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestAShadowedRequestIsSettledAndRefundedUnderAQuota(t *testing.T) {
	a := agenttest.Start(t, "name: quota, rate: 2/month, key: caller, scope: instance, mode: shadow", "name: shut, rate: 0/s")
	quota := agent.Claim{Limiter: a.Limiter("quota"), Request: agent.Request{Cost: 2}}
	for range 2 {
		permit, _ := agent.AcquireAll(t.Context(), quota)
		permit.Settle(5)
		permit.Done()
	}
	_, admitted := agent.CheckAll(quota, agent.Claim{Limiter: a.Limiter("shut")})
	if u, err := quota.Limiter.Usage(quota.Request); admitted || err != nil || u.Used != 10 {
		t.Errorf("admitted %v, with %+v, %v; want 10 used", admitted, u, err)
	}
}
