package console

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/flyball/flyball/cmd/controller/internal/loop"
	"github.com/flyball/flyball/internal/reason"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
)

func TestRing(t *testing.T) {
	var r ring
	expect := func(when string, first int64, want string) {
		t.Helper()
		if got := fmt.Sprint(span{first: first, last: first + 3}.each(r.at)); got != want {
			t.Errorf("%s: got %s, want %s", when, got, want)
		}
	}
	for _, v := range []float64{1, math.NaN(), 5} {
		r.add(1000, v, false)
	}
	for _, v := range []float64{1, 9, 5} {
		r.add(1002, v, true)
	}
	expect("a mean, a gap and a peak", 999, "[NaN 3 NaN 9]")
	r.add(1001+points, 7, false)
	expect("after a lap", 1000, "[NaN NaN 9 NaN]")
	expect("the lap's end", 999+points, "[NaN NaN 7 NaN]")
	r.add(1003, 4, false)
	expect("with the clock set back", 1001, "[NaN NaN 4 NaN]")
}

func TestHistoryIsBounded(t *testing.T) {
	var h history
	began := time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)
	now := began
	for i := range 7 * 3600 {
		now = now.Add(time.Second)
		h.add(&loop.PolicyStatus{
			Rate: 10, Scope: policy.Instance, Agents: 3, Load: wire.Load{Offered: 8},
			Signals:  []loop.SignalStatus{{Name: fmt.Sprint("renamed", i/3600)}},
			Decision: wire.Decision{Reason: reason.Cut, Since: now},
		}, i >= 7*3600-1, now)
	}
	if len(h.signals) != 1 || len(h.decisions) != keptDecisions || !h.decisions[0].Since.Equal(now) {
		t.Errorf("got %d signals, and decisions %v", len(h.signals), h.decisions)
	}
	for i, w := range windows() {
		s := newSpan(i, began, now)
		if offered, limit := s.of(&h.offered), s.of(&h.limit); len(offered) != points || offered[0] != 8 || limit[0] != 30 || !math.IsNaN(offered[points-1]) {
			t.Errorf("%s: want 8 under a limit of 30, and a gap while stale; got %v under %v", w.Name, offered, limit)
		}
	}
}
