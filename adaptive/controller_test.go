package adaptive

import (
	"testing"
	"time"

	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
)

func TestOutdatedReportsLeaveTheCensusAsItWas(t *testing.T) {
	p := adapting(100, policy.Adapt{CPU: 0.8})
	published := wire.Start(p)
	published.Census = wire.Census{Agents: 4, Demand: 80, Revision: 7}
	c := NewController(&published)
	step := func(in Input) wire.Census {
		in.Policy = &p
		return c.Step(in, time.Unix(0, 0)).Setting.Census
	}
	if got := step(Input{Outdated: true}); got != published.Census {
		t.Errorf("a new leader that has no reports yet publishes %+v", got)
	}
	counted := step(Input{Live: 1, Entries: []Entry{{Agent: "a", Load: wire.Load{Offered: 5, Admitted: 5}, Revision: 9}}})
	if counted.Agents != 1 || counted.Demand != 5 || counted.Revision != 9 {
		t.Errorf("counted %+v", counted)
	}
	if got := step(Input{Outdated: true}); got != counted {
		t.Errorf("with outdated reports, %+v became %+v", counted, got)
	}
}

func TestAControllerFollowsEditsOfItsPolicy(t *testing.T) {
	published := wire.Start(adapting(1000, policy.Adapt{CPU: 0.8}))
	published.SetRate(300)
	c := NewController(&published)
	for _, edit := range []struct {
		name   string
		policy policy.Policy
		rate   float64
	}{
		{"none", adapting(1000, policy.Adapt{CPU: 0.8}), 300},
		{"the same, read again", adapting(1000, policy.Adapt{CPU: 0.8}), 300},
		{"the target", adapting(1000, policy.Adapt{CPU: 0.5}), 300},
		{"the rate", adapting(700, policy.Adapt{CPU: 0.5}), 700},
	} {
		s := c.Step(Input{Policy: &edit.policy}, time.Unix(0, 0)).Setting
		if s.Rate != edit.rate || s.Policy.Adapt.CPU != edit.policy.Adapt.CPU {
			t.Errorf("after an edit of %s: %v/s for %+v, want %v/s", edit.name, s.Rate, s.Policy.Adapt, edit.rate)
		}
	}
}
