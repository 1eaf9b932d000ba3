package sidecar

import (
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/policy"
)

// mostWarnings bounds the names that are remembered, as policies come and go.
const mostWarnings = 10_000

// unended is for a way in that never says when a request ends. It warns once of each policy that
// needs to know, since nothing else would show that the policy is not enforced as written.
type unended struct {
	log    *slog.Logger
	via    string
	warned sync.Map // by policy name
	count  atomic.Int32
}

func (u *unended) note(l *agent.Limiter) {
	p := l.Policy()
	if p == nil || !needsEnds(p) || u.count.Load() >= mostWarnings {
		return
	}
	if _, said := u.warned.Load(p.Name); said {
		return
	}
	if _, said := u.warned.LoadOrStore(p.Name, true); said {
		return
	}
	u.count.Add(1)
	gets := "gets this policy's rate alone"
	if p.StartRate().IsZero() {
		gets = "admits everything under this policy while it has no rate"
	}
	u.log.Warn("This way in never says when a request ends, so it "+gets+": no guard, concurrency cap or queue, and no readings for p99 or queue. "+
		"Use the agent's proxy or, to adapt to latency, put a PromQL query under adapt.signals", "via", u.via, "policy", p.Name)
}

func needsEnds(p *policy.Policy) bool {
	return p.Concurrency > 0 || p.Queue.Size > 0 || p.Adapt != nil && (p.Adapt.P99 > 0 || p.Adapt.Queue > 0)
}
