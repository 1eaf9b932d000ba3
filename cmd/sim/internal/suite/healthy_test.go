package suite

import (
	"reflect"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/sim"
)

func TestHealthyServicesMeetTheirTargetsTwiceOver(t *testing.T) {
	testkit.Slow(t)
	cases := Healthy(12, 1)
	if !reflect.DeepEqual(cases[:2], Healthy(2, 1)) {
		t.Error("the same seed drew other services")
	}
	tight := 0
	for _, c := range cases {
		r, err := sim.Run(t.Context(), &c.Scenario, sim.Unlimited{}, sim.Options{Seed: 2})
		if err != nil {
			t.Fatal(err)
		}
		room, load := c.Objectives().P99.Seconds()/r.P99, c.Load[0].Rate/c.Capacity()
		if room < 2 || room > 7 || load < 0.2 || load > 0.8 || !c.Policy.Rate.IsZero() {
			t.Errorf("%s: the target is %.2f times the p99, at a load of %.2f: %s", c.Name, room, load, c.Description)
		}
		if room < 2.6 {
			tight++
		}
	}
	if tight < 3 {
		t.Errorf("only %d of %d targets are near twice the p99", tight, len(cases))
	}
}

// refuseFirst refuses everything that goes to the first instance.
type refuseFirst struct{ sim.Unlimited }

func (l refuseFirst) Start(*sim.World) (sim.Limiter, error)    { return l, nil }
func (refuseFirst) Admit(r *sim.Request, _ time.Duration) bool { return r.Instance > 0 }

func TestHarmIsTheMeanAndTheWorstShareRefused(t *testing.T) {
	cases := []Case{
		newCase("four", "", pool(4, 4, 10*ms, 0), sec, hold(0.5, 10*sec)),
		newCase("two", "", pool(2, 4, 10*ms, 0), sec, hold(0.5, 20*sec)),
	}
	report, err := MeasureHarm(t.Context(), cases, []Contender{{Law: sim.Unlimited{}}, {Law: refuseFirst{}}}, Options{Seeds: 2})
	if err != nil {
		t.Fatal(err)
	}
	if none := report.Laws[0]; none != (Harm{}) {
		t.Errorf("with no limiter: %+v", none)
	}
	if h := report.Laws[1]; h.MeanRefused < 0.36 || h.MeanRefused > 0.39 || h.WorstRefused < 0.48 || h.WorstRefused > 0.52 || h.WorstService != "two" {
		t.Errorf("refusing a quarter of one service and half of another: %+v", h)
	}
}
