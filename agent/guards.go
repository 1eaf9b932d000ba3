package agent

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/wire"
)

// sendGuardsEvery measurements bounds an agent's writes, however many of its guards are changing.
const sendGuardsEvery = int(time.Second / adaptive.MeasureEvery)

// sendGuards tells operators how this agent's guards stand.
func (a *Agent) sendGuards() {
	if a.registration == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	guards := map[string]wire.Guard{}
	for _, l := range a.limiters {
		if g := l.control.Guard(); g.Cap > 0 {
			if l.mix.allStreams {
				g.Reason = wire.GuardAllStreams
			}
			guards[l.name] = g
		}
	}
	keepMostTroubled(guards)
	a.registration.Guards(wire.Guards{ByPolicy: guards})
}

// keepMostTroubled leaves as many guards as one record can list.
func keepMostTroubled(guards map[string]wire.Guard) {
	names := slices.SortedFunc(maps.Keys(guards), func(a, b string) int {
		return cmp.Or(guards[b].Compare(guards[a]), cmp.Compare(a, b))
	})
	for _, name := range names[min(len(names), wire.MaxGuards):] {
		delete(guards, name)
	}
}
