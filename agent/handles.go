package agent

import (
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/handle"
	"github.com/flyball/flyball/internal/ledger"
)

// maxLimiters caps the handles made for names that have no policy, in case names come from requests.
const maxLimiters = 10_000

// Limiter returns the handle for a policy, which need not exist yet. Asking for it is what makes
// this agent one of those that share the policy's rate. The handle is never freed: for a name that
// comes from outside the service, use Lookup.
func (a *Agent) Limiter(name string) *Limiter {
	if l, ok := a.byName.Load(name); ok && l.(*Limiter).kept.Load() {
		return l.(*Limiter)
	}
	return a.add(name, true)
}

// Lookup is Limiter for a policy that exists now. For any other name it makes no handle.
// Look it up for each request: the handle is freed when the policy is removed, and then admits everything.
func (a *Agent) Lookup(name string) (*Limiter, bool) {
	if _, ok := a.view.Load().settings[name]; !ok {
		return nil, false
	}
	if l, ok := a.byName.Load(name); ok {
		return l.(*Limiter), true
	}
	return a.add(name, false), true
}

// freeLocked lets go of the handles that are unwanted. Each goes on working for any caller that holds it.
func (a *Agent) freeLocked(unwanted func(*Limiter) bool) {
	a.limiters = slices.DeleteFunc(a.limiters, func(l *Limiter) bool {
		free := unwanted(l)
		if free {
			a.byName.Delete(l.name)
			l.core.Join(nil)
		}
		return free
	})
}

func (a *Agent) add(name string, keep bool) *Limiter {
	a.mu.Lock()
	defer a.unlock()
	if l, ok := a.byName.Load(name); ok {
		if keep {
			l.(*Limiter).kept.Store(true)
		}
		return l.(*Limiter)
	}
	_, known := a.view.Load().settings[name]
	if !known && len(a.limiters) >= maxLimiters {
		if a.spare == nil {
			a.logLaterLocked(slog.LevelError, "too many limiters have no policy; further ones will never be limited", "limit", maxLimiters)
			a.spare = a.newLimiter("")
		}
		return a.spare
	}
	l := a.newLimiter(strings.Clone(name))
	l.kept.Store(keep)
	if !known {
		a.logLaterLocked(slog.LevelWarn, "no such policy yet; admitting every request", "policy", l.name)
	}
	a.enforceLocked(l, time.Now())
	a.limiters = append(a.limiters, l)
	a.byName.Store(l.name, l)
	a.reportDue.raise()
	return l
}

func (a *Agent) newLimiter(name string) *Limiter {
	l := &Limiter{runQueue: &a.runQueue, clock: a.clock, stirred: a.stirred, name: name}
	l.refused.log = a.refusalLog
	l.control = adaptive.NewAgent(func() ledger.Ledger { return a.ledgerLocked(l) }, a.clock.now())
	l.core = l.control.Limiter()
	l.inside = handle.New(l.core, l.clock.now)
	l.core.Join(&a.neighbours)
	return l
}
