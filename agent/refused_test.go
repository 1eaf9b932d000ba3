package agent

import (
	"strings"
	"testing"
)

func TestRefusalsAreCountedByPriority(t *testing.T) {
	f := startWith(t, "name: p, rate: 0/s", "name: quiet, rate: 1/s")
	f.Limiter("quiet")
	l := f.Limiter("p")
	l.Check(Request{})
	l.Check(Request{Priority: Low - 5})
	_, err := l.Acquire(WithPriority(t.Context(), High), Request{})
	_ = wantRefusal(t, err, OverRate)
	f.wantMetrics(
		`flyball_requests_refused_total{policy="p",reason="rate"} 3`,
		`flyball_requests_refused_by_priority_total{policy="p",priority="low"} 1`,
		`flyball_requests_refused_by_priority_total{policy="p",priority="normal"} 1`,
		`flyball_requests_refused_by_priority_total{policy="p",priority="high"} 1`,
		`flyball_requests_refused_by_priority_total{policy="p",priority="critical"} 0`,
	)
	if strings.Contains(f.metrics(), `policy="quiet",priority`) {
		t.Error("a policy with no priorities and no refusals has their series")
	}
}
