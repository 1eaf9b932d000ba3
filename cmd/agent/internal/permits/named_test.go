package permits

import (
	"testing"
	"time"
)

func named(id byte) Caller { return Caller{Via: "caddy", Gateway: true, Name: Name{id}} }

func TestANameEndsEveryPermitOfItsRequest(t *testing.T) {
	run(t, func(r *rig) {
		for _, a := range []Answer{r.ask(named(1), "pool"), r.ask(named(1), "guarded"), r.ask(named(2), "pool")} {
			if !a.Admitted || a.Permit != "" {
				r.Errorf("%+v", a)
			}
		}
		time.Sleep(20 * ms)
		for range 2 {
			r.endNamed(named(1).Name, End{Latency: new(10 * ms)})
			r.expect("pool", 1, 10*ms)
			r.expect("guarded", 0, 10*ms)
		}
		if unknown := r.unknown.Load(); unknown != 0 {
			r.Errorf("%d ends are unknown", unknown)
		}
	})
}

func TestAnEndThatOvertakesItsQuestionLeavesNoPlaceHeld(t *testing.T) {
	run(t, func(r *rig) {
		r.endNamed(named(1).Name, End{Untimed: true})
		r.ask(named(1), "pool")
		r.expect("pool", 0, 0)
	})
}

func TestANameUsedTooOftenLeavesNoPlaceHeld(t *testing.T) {
	run(t, func(r *rig) {
		for range mostPermits {
			r.ask(named(1), "guarded")
		}
		r.ask(named(1), "pool")
		r.endNamed(named(1).Name, End{Untimed: true})
		r.expect("guarded", 0, 0)
		r.expect("pool", 0, 0)
	})
}
