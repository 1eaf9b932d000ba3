package agent

import (
	"reflect"
	"strings"
	"time"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

// maxLimiters caps the handles made for names that have no policy, in case names come from requests.
const maxLimiters = 10_000

// Limiter returns the handle for a policy, which need not exist yet. Asking for it is what makes
// this agent one of those that share the policy's rate. Handles are never freed: for a name that
// comes from outside the service, use Lookup.
func (a *Agent) Limiter(name string) *Limiter {
	if l, ok := a.byName.Load(name); ok {
		return l.(*Limiter)
	}
	return a.add(name)
}

// Lookup is Limiter for a policy that exists now. For any other name it makes no handle.
func (a *Agent) Lookup(name string) (*Limiter, bool) {
	if _, ok := a.view.Load().settings[name]; !ok {
		return nil, false
	}
	return a.Limiter(name), true
}

func (a *Agent) add(name string) *Limiter {
	a.mu.Lock()
	defer a.mu.Unlock()
	if l, ok := a.byName.Load(name); ok {
		return l.(*Limiter)
	}
	_, known := a.view.Load().settings[name]
	if !known && len(a.limiters) >= maxLimiters {
		if a.spare == nil {
			a.log.Error("Too many limiters have no policy; further ones will never be limited", "limit", maxLimiters)
			a.spare = a.newLimiter("")
		}
		return a.spare
	}
	l := a.newLimiter(strings.Clone(name))
	if !known {
		a.log.Warn("No such policy yet; admitting every request", "policy", l.name)
	}
	a.enforce(l, time.Now())
	a.limiters = append(a.limiters, l)
	a.byName.Store(l.name, l)
	return l
}

func (a *Agent) newLimiter(name string) *Limiter {
	core, _ := limiter.New(unlimited(), a.clock.now()) // these parameters are valid
	return &Limiter{core: core, clock: a.clock, awake: &a.awake, name: name, meter: meter{quiet: sleepAfter}}
}

func unlimited() limiter.Params { return limiter.Params{Rule: limiter.Rule{Unlimited: true}} }

// view is what the agent knows of the policies. It is replaced whole and never changed.
type view struct {
	settings  map[string]policy.Setting
	overrides map[string]policy.Override
	// orphanedAt is when etcd was first seen to have no controller; zero if it has one.
	orphanedAt time.Time
}

// enforceAll brings every limiter up to date, and arranges to do so again when time alone would
// change one. It needs mu, as do the methods below.
func (a *Agent) enforceAll() {
	now := time.Now()
	for _, l := range a.limiters {
		a.enforce(l, now)
	}
	a.review.Stop()
	if wait, ok := a.view.Load().nextChange(now); ok && !a.closed {
		a.review.Reset(wait)
	}
}

// nextChange is the time until an override expires, or an orphaned rate next eases.
func (v *view) nextChange(now time.Time) (wait time.Duration, ok bool) {
	wait = limiter.Forever
	for _, o := range v.overrides {
		if o.Active(now) {
			// Expiry is wall time, which can step, and timers stop while a machine is suspended.
			wait = min(wait, o.Expires.Sub(now), 10*time.Second)
		}
	}
	if orphaned := v.orphaned(now); orphaned > 0 {
		// Long steps once the easing is over keep an idle agent idle.
		wait = min(wait, max(adaptive.Grace-orphaned, orphaned/50))
	}
	return wait, wait != limiter.Forever
}

func (v *view) orphaned(now time.Time) time.Duration {
	if v.orphanedAt.IsZero() {
		return 0
	}
	return max(1, now.Sub(v.orphanedAt))
}

func (a *Agent) enforce(l *Limiter, now time.Time) {
	v := a.view.Load()
	params, old := unlimited(), l.Policy()
	setting, known := v.settings[l.name]
	if known {
		override := v.overrides[l.name]
		if !override.Active(now) {
			override = policy.Override{}
		}
		params = l.meter.member.Params(setting, override, v.orphaned(now))
	}
	if !reflect.DeepEqual(&params, l.Params()) {
		if err := l.core.Swap(params, a.clock.now()); err != nil {
			a.badValues.Add(1)
			a.log.Error("Refused a setting; the last good one stays", "policy", l.name, "err", err)
			return
		}
	}
	if known {
		current := setting.Policy
		l.policy.Store(&current)
	} else if old != nil {
		l.policy.Store(nil)
		a.log.Warn("Policy removed; admitting every request", "policy", l.name)
	}
	if known != (old != nil) {
		a.reportDue.raise()
	}
}

// signal wakes a goroutine. Raises that come before it looks count as one.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
