package agent

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
)

func TestTooManyGuardsListsThoseInTrouble(t *testing.T) {
	guards := map[string]wire.Guard{"troubled": {State: "overloaded", Cap: 8}}
	for i := range 2 * wire.MaxGuards {
		guards[fmt.Sprintf("p%03d", i)] = wire.Guard{State: "calm", Cap: 40}
	}
	keepMostTroubled(guards)
	if len(guards) != wire.MaxGuards || guards["troubled"].State != "overloaded" {
		t.Errorf("lists %d, with %+v for the overloaded one", len(guards), guards["troubled"])
	}
}

func TestGuardFollowsItsPolicyWhileIdle(t *testing.T) {
	const guarded = "name: p, rate: 100/s, adapt: {p99: 1s}"
	c := startCluster(t, guarded, "name: plain, rate: 100/s")
	a := start(t, c.config())
	await := func(state string) {
		testserver.Eventually(t, "the state "+state, func() bool {
			agents, _, _ := c.store.ReadFleet(t.Context())
			return len(agents) == 1 && agents[0].Guards.ByPolicy["p"].State == state
		})
	}
	mustAcquire(t, a.Limiter("p"), Request{}).Done()
	mustAcquire(t, a.Limiter("plain"), Request{}).Done()
	await("calm")
	if all := c.Ctl("get", "--prefix", "/flyball/agents/"); strings.Contains(all, `"plain":{"state"`) {
		t.Errorf("a policy with no guard is listed:\n%s", all)
	}
	var skipped time.Duration
	a.mu.Lock()
	for _, l := range a.limiters {
		for !l.control.Idle() { // without waiting half a minute for it
			l.control.Step(false, a.clock.now()+skipped)
			skipped += adaptive.MeasureEvery
		}
	}
	a.mu.Unlock()
	c.publish(guarded + ", mode: shadow")
	await("observing")
	c.publish(guarded)
	await("calm")
	c.publish("name: p, rate: 100/s")
	await("")
}
