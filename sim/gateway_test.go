package sim

import (
	"strings"
	"testing"
	"time"

	"github.com/flyball/flyball/policy"
)

// behindGateway can finish 400 requests a second.
func behindGateway(rate float64, e *Ends) *Scenario {
	return &Scenario{
		Service: Service{Workers: 8, Work: []Work{{Mean: 20 * time.Millisecond, Spread: 0.5}}},
		Load:    []Phase{{For: 10 * time.Second, Rate: 200}, {For: 2 * time.Minute, Rate: rate}}, ScoreFrom: 10 * time.Second,
		Policy:  policy.Policy{Name: "site", Adapt: &policy.Adapt{P99: policy.Duration(200 * time.Millisecond)}},
		Gateway: true, Ends: e,
	}
}

func TestAGatewayWithEndsHasTheGuard(t *testing.T) {
	for _, e := range []Ends{{}, {Lost: 0.01}, {Lost: 0.01, Delay: 5 * time.Millisecond}} {
		r := runOnce(t, behindGateway(1200, &e), Flyball{})
		if share := float64(r.Good) / r.Seconds / 400; share < 0.95 || r.P99 > 0.2 {
			t.Errorf("%+v: goodput is %.1f%% of capacity, and p99 %.3fs", e, 100*share, r.P99)
		}
	}
}

func TestAGatewayWithNoEndsLeavesItToTheRate(t *testing.T) {
	for note, e := range map[string]*Ends{"times no request": nil, "ends stopped": {Lost: 1}} {
		r := runOnce(t, behindGateway(600, e), Flyball{})
		if r.Refused > 0 || !strings.Contains(strings.Join(r.Notes, " "), note) {
			t.Errorf("%+v: %d refused, with the notes %q", e, r.Refused, r.Notes)
		}
	}
}
