package sidecar

import (
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/policy"
)

// mostWarnings bounds the warnings that are remembered, as policies come and go.
const mostWarnings = 10_000

// wayIn is one of the ways that requests reach the agent. It warns once of each policy that needs
// something it lacks, since nothing else would show that the policy is not enforced as written.
type wayIn struct {
	log  *slog.Logger
	name string
	// seesEnds is whether it learns when a request ends.
	seesEnds bool
	// takesKeys is whether its callers can pass a key and a tenant of their own.
	takesKeys bool

	warned sync.Map // of warning
	count  atomic.Int32
}

type warning struct{ policy, message string }

const (
	noEnds       = "This way in never says when a request ends, so it "
	noEndsAdvice = ": no guard, concurrency cap or queue, and no readings for p99 or queue. " +
		"Use the agent's proxy or, to adapt to latency, put a PromQL query under adapt.signals"
	noCallerAdvice = ". Use ip, path, header:NAME or query:NAME in place of caller, or ask /v1/check"
)

func (w *wayIn) note(l *agent.Limiter) {
	p := l.Policy()
	if p == nil {
		return
	}
	switch {
	case w.seesEnds || !needsEnds(p):
	case p.StartRate().IsZero():
		w.warn(p.Name, noEnds+"admits everything under this policy while it has no rate"+noEndsAdvice)
	default:
		w.warn(p.Name, noEnds+"gets this policy's rate alone"+noEndsAdvice)
	}
	if !w.takesKeys && p.Key.Kind == policy.FromCaller {
		w.warn(p.Name, "This way in has no caller to pass a key, so all requests share one allowance"+noCallerAdvice)
	}
	if !w.takesKeys && p.Tenant.Kind == policy.FromCaller {
		w.warn(p.Name, "This way in has no caller to pass a tenant, so all requests are one tenant's"+noCallerAdvice)
	}
}

// noteDescriptor is note for a policy that one of Envoy's descriptors names.
func (w *wayIn) noteDescriptor(l *agent.Limiter, hasLimit bool) {
	w.note(l)
	if hasLimit {
		w.warn(l.Name(), "A descriptor names this policy and also has a limit, which is ignored. "+
			"Give the key an exception in the policy, or send the descriptor in a domain of --envoy.config")
	}
}

func (w *wayIn) warn(policyName, message string) {
	key := warning{policyName, message}
	if _, said := w.warned.Load(key); said || w.count.Load() >= mostWarnings {
		return
	}
	if _, said := w.warned.LoadOrStore(key, true); !said {
		w.count.Add(1)
		w.log.Warn(message, "via", w.name, "policy", policyName)
	}
}

func needsEnds(p *policy.Policy) bool {
	return p.Concurrency > 0 || p.Queue.Size > 0 || p.Adapt != nil && (p.Adapt.P99 > 0 || p.Adapt.Queue > 0)
}
