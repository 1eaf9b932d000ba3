package agent

import (
	"context"
	"time"

	"github.com/flyball/flyball/internal/wire"
)

// acknowledge tells operators that a snapshot is in force, if it changed a policy or an override.
// Were it to answer every new limit, each would cost etcd a write from every agent.
func (a *Agent) acknowledge(snapshot *wire.Snapshot) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if r := &a.receipt; r.Revision == 0 || r.Digest != snapshot.Digest || snapshot.Revision < r.Revision {
		r.Revision, r.Digest, r.ReadsLimits = snapshot.Revision, snapshot.Digest, true
		a.registration.Receipt(*r)
		a.stirred.raise() // the change may have put an idle guard in shadow, or taken it away
	}
}

// reviewRefusalsLocked ends a window of refusals, and sends the most refused keys if they have changed.
func (a *Agent) reviewRefusalsLocked() {
	changed := false
	for _, l := range a.limiters {
		changed = l.refused.top.Turn() || changed
	}
	if !changed || a.registration == nil {
		return
	}
	refused := map[string][]wire.RefusedKey{}
	for _, l := range a.limiters {
		if top := l.refused.top.Top(); len(top) > 0 && len(refused) < wire.MaxRefusedPolicies {
			refused[l.name] = top
		}
	}
	a.receipt.Refused = refused
	a.registration.Receipt(a.receipt)
}

// reportRedis tells operators whether Redis answers, within a second or so and at most that often.
func (a *Agent) reportRedis(ctx context.Context) {
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		down := !a.redis.Up()
		a.mu.Lock()
		if down != a.receipt.RedisDown {
			a.receipt.RedisDown = down
			a.registration.Receipt(a.receipt)
		}
		a.mu.Unlock()
	}
}
