package sim

import (
	"testing"
	"time"

	"github.com/flyball/flyball/policy"
)

// burning is one core that can finish 250 requests a second, with a target of 200 ms.
func burning(rate float64) *Scenario {
	return &Scenario{
		Load:    []Phase{{For: 60 * sec, Rate: rate}},
		Service: Service{Cores: 1, RunQueue: &RunQueue{Read: ms / 10, Refuse: ms / 10}, Work: []Work{{Mean: 3900 * time.Microsecond}}},
		Policy:  *p99Policy("p", 200*ms),
	}
}

// capped admits up to so many in flight, and notes the most that it saw.
type capped struct {
	Unlimited
	limit, inFlight, most int
}

func (c *capped) Start(*World) (Limiter, error) { return c, nil }
func (c *capped) Done(*Request, time.Duration)  { c.inFlight-- }

func (c *capped) Admit(*Request, time.Duration) bool {
	if c.inFlight == c.limit {
		return false
	}
	c.inFlight++
	c.most = max(c.most, c.inFlight)
	return true
}

func TestARunQueueHidesOverloadFromAPlainLimiter(t *testing.T) {
	s, law := burning(1000), &capped{limit: 3}
	s.Service.Cores = 2
	if r := run(t, s, law); law.most != 2 || r.Refused > 0 || r.Share(r.Good) > 0.01 || r.Failed == 0 {
		t.Errorf("at most %d were in flight on two cores, and %+v", law.most, r.Counts)
	}
}

func TestWorkLongerThanASliceTakesTurns(t *testing.T) {
	s, law := burning(100), &capped{limit: 3}
	s.Service.Work[0].Mean = 20 * ms
	if r := run(t, s, law); law.most != 3 || r.Share(r.Good) < 0.45 {
		t.Errorf("at most %d were in flight, and %+v", law.most, r.Counts)
	}
}

func TestReadingAndRefusingCostCPU(t *testing.T) {
	r := run(t, burning(2000), &capped{})
	near(t, "CPU", r.Timeline[30].CPU, 2000*0.0002, 0.06)
}

func TestClairvoyantFillsARunQueuesCores(t *testing.T) {
	for name, c := range map[string]struct {
		work, call time.Duration
		load       float64
	}{
		"1 ms": {ms, 0, 2}, "4 ms": {4 * ms, 0, 5}, "20 ms": {20 * ms, 0, 2}, "20 ms at 5x": {20 * ms, 0, 5}, "with waiting": {2 * ms, 20 * ms, 3},
	} {
		rate := c.load / c.work.Seconds()
		s := burning(rate)
		s.Load[0].For, s.Service.Work[0].Mean, s.Service.Dependency.Latency = 20*sec, c.work, c.call
		r, err := Clairvoyant(t.Context(), s, Options{Seed: 1})
		if err != nil {
			t.Fatal(err)
		}
		// Every request costs 0.2 ms to read and refuse, and one that is served costs its work in place of the refusal.
		near(t, name+": goodput", r.Good, 20*(1-rate*0.0002)/(c.work.Seconds()-0.0001), 0.02)
		if r.ViolationSeconds > 0 {
			t.Errorf("%s: %d s over", name, r.ViolationSeconds)
		}
	}
}

func TestFlyballYieldsAndExportsTheWaitBeforeItsHandler(t *testing.T) {
	s := burning(225)
	s.Policy = *p99Policy("p", time.Minute)
	s.Policy.Mode = policy.Shadow
	r, exported := exportedP99(t, s, Flyball{})
	if exported < 0.9*r.P99 || exported > 2*r.P99 || r.P99 < 0.04 {
		t.Errorf("the exported p99 is %v, and the clients' %v", exported, r.P99)
	}
	_, exported = exportedP99(t, s, Flyball{NoGuard: true})
	if exported > 0.005 {
		t.Errorf("with no yield the handler should see only its own 4 ms, not %v", exported)
	}
}
