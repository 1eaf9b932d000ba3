package agent

import "github.com/flyball/flyball/policy"

// warnIfUnsharedLocked says when a policy comes to ask for a share that this agent cannot know.
func (a *Agent) warnIfUnsharedLocked(before, now *policy.Policy) {
	if a.closed || a.etcdWatcher != nil || !splitsALimit(now) || splitsALimit(before) {
		return
	}
	// A policy's first use may come from the service's log writer, whose handler is then locked.
	a.warning.Go(func() {
		a.log.Warn("the policy has scope fleet, the default, but this agent has no etcd, so it admits the whole limit by itself; "+
			"set scope: instance if that is meant, or run the controller and give every agent its etcd", "policy", now.Name)
	})
}

func splitsALimit(p *policy.Policy) bool {
	return p != nil && p.Scope != policy.Instance && p.Scope != policy.Redis && (!p.StartRate().IsZero() || p.Concurrency > 0)
}
