package agent

import (
	"log/slog"
	"maps"
	"time"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

// settings are by policy name. Neither the map nor a Setting in it is ever changed.
type settings = map[string]*wire.Setting

// sources is the latest from each place that policies come from.
type sources struct {
	code     []policy.Policy
	fromCode settings // as their schedules last stood
	file     settings
	saved    view           // from the state file, until etcd can replace it
	etcd     *wire.Snapshot // nil until etcd answers
	cluster  string         // the last that etcd named
	// orphanedAt is when etcd was first seen to have no controller; zero while it has one.
	orphanedAt time.Time
	skew       time.Duration // of the wall clock, when it last stepped
	// partial has the overrides in force for single keys and for low priorities, by policy name.
	partial map[string][]*wire.Override
}

// view is a set of policies and their overrides.
type view struct {
	settings  settings
	overrides wire.Overrides
}

// followCode brings the policies given in code up to date, and returns how soon to do so again.
func (s *sources) followCode(now time.Time) (wait time.Duration) {
	wait = limiter.Forever
	all := make(settings, len(s.code))
	for i := range s.code {
		p := &s.code[i]
		if len(p.Schedule) > 0 {
			wait = time.Second
		}
		all[p.Name] = s.fromCode[p.Name]
		if all[p.Name] == nil || len(p.Schedule) > 0 {
			inForce := p.At(now)
			all[p.Name] = new(wire.Start(inForce))
		}
	}
	s.fromCode = all
	return wait
}

// published is what the controller and operators are last known to have said.
func (s *sources) published() view {
	if s.etcd == nil {
		return s.saved
	}
	return view{overlay(s.saved.settings, s.etcd.Settings), s.etcd.Overrides}
}

func overlay(under, over settings) settings {
	if len(under) == 0 {
		return over
	}
	all := maps.Clone(under)
	maps.Copy(all, over)
	return all
}

// update changes the sources and brings every limiter into line.
func (a *Agent) update(change func(*sources)) {
	a.mu.Lock()
	defer a.unlock()
	change(&a.sources)
	now := time.Now()
	scheduled := a.sources.followCode(now)
	v := a.sources.published()
	v.settings = overlay(overlay(a.sources.fromCode, a.sources.file), v.settings)
	a.view.Store(&v)
	a.sources.partial = v.overrides.Partial(now)

	for _, l := range a.limiters {
		a.enforceLocked(l, now)
	}
	// A handle that only Lookup gave out goes with its policy.
	a.freeLocked(func(l *Limiter) bool { return !l.kept.Load() && v.settings[l.name] == nil })
	if wait := nextChange(v.overrides, a.sources.orphaned(now), now); !a.closed {
		a.review.Reset(min(wait, scheduled))
	}
}

// nextChange is how long until time alone changes a limit: an override expires, or an orphaned
// rate eases a step.
func nextChange(overrides wire.Overrides, orphaned time.Duration, now time.Time) time.Duration {
	wait := limiter.Forever
	for _, o := range overrides {
		if o.Active(now) {
			// Expiry is in wall time, which can step, and timers stop while a machine is suspended.
			wait = min(wait, o.Expires.Sub(now), 10*time.Second)
		}
	}
	if orphaned > 0 {
		// The steps lengthen, so that an agent which has finished easing goes idle.
		wait = min(wait, max(adaptive.Grace-orphaned, orphaned/50))
	}
	return wait
}

func (s *sources) orphaned(now time.Time) time.Duration {
	if s.orphanedAt.IsZero() {
		return 0
	}
	return max(1, now.Sub(s.orphanedAt))
}

// enforceLocked gives a limiter its orders as they now stand.
func (a *Agent) enforceLocked(l *Limiter, now time.Time) {
	v := a.view.Load()
	orders := adaptive.Orders{
		Setting: v.settings[l.name], Override: v.overrides.Effect(l.name, now), Partial: a.sources.partial[l.name],
		Orphaned: a.sources.orphaned(now), Skew: a.sources.skew,
	}
	followed, err := l.control.Follow(orders, a.clock.now())
	if err != nil {
		a.badValues.Add(1)
		a.logLaterLocked(slog.LevelError, "refused a setting; the last good one stays", "policy", l.name, "err", err)
	}
	if !followed {
		return
	}
	if !l.control.Idle() {
		a.stirred.raise()
	}
	var current *policy.Policy
	if orders.Setting != nil {
		current = &orders.Setting.Policy
	}
	a.warnIfUnsharedLocked(l.Policy(), current)
	if l.policy.Swap(current) != nil && current == nil {
		a.logLaterLocked(slog.LevelWarn, "the policy was removed; admitting every request", "policy", l.name)
	}
}

// ledgerLocked returns nil if the agent has no Redis.
func (a *Agent) ledgerLocked(l *Limiter) ledger.Ledger {
	switch {
	case a.redis != nil && l.ledger == nil:
		l.ledger = a.redis.Ledger(l.name)
	case a.redis == nil && l.core.Params().Shared == nil:
		a.logLaterLocked(slog.LevelError, "the policy has scope redis, but this agent has no Redis; its fallback decides every request", "policy", l.name)
	}
	return l.ledger
}
