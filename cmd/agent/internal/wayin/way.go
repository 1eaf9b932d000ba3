package wayin

import (
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/policy"
)

// mostWarnings bounds the warnings that are remembered, as policies come and go.
const mostWarnings = 10_000

// Way is one of the ways that requests reach the agent. It warns once of each policy that needs
// something it lacks, since nothing else would show that the policy is not enforced as written.
// It is safe for concurrent use.
type Way struct {
	Log  *slog.Logger
	Name string
	// SeesEnds is whether it learns when a request ends.
	SeesEnds bool
	// MissesTokens is whether it sees ends, but not the first token of a stream.
	MissesTokens bool
	// SeesAnswers is whether it can learn a true cost: responses pass through it, or its callers report one.
	SeesAnswers bool
	// TakesKeys is whether its callers can pass a key and a tenant of their own.
	TakesKeys bool

	warned sync.Map // of warning
	count  atomic.Int32
}

type warning struct{ policy, message string }

const (
	noEnds       = "This way in never says when a request ends, so it "
	noEndsAdvice = ": no guard, concurrency cap or queue, and no readings for p99 or queue. " +
		"Use /v1/acquire, the agent's proxy, or a gateway configuration that reports ends, as those in deploy/ do"
	noCallerAdvice = ". Use ip, path, header:NAME or query:NAME in place of caller, or ask /v1/check"
)

// Review warns of whatever in the limiter's policy this way cannot enforce.
func (w *Way) Review(l *agent.Limiter) {
	p := l.Policy()
	if p == nil {
		return
	}
	switch {
	case w.SeesEnds && w.MissesTokens && p.Adapt != nil && p.Adapt.FirstToken > 0:
		w.Warn(p.Name, "This way in cannot see a stream's first token, so requests under this policy get their rates alone. "+
			"Use the agent's proxy or /v1/acquire")
	case w.SeesEnds || !NeedsEnds(p):
	case p.StartRate().IsZero():
		w.Warn(p.Name, noEnds+"admits everything under this policy while it has no rate"+noEndsAdvice)
	default:
		w.Warn(p.Name, noEnds+"gets this policy's rate alone"+noEndsAdvice)
	}
	if !w.SeesAnswers && !p.Cost.IsZero() {
		w.Warn(p.Name, "This way in never sees an answer, so it charges the cost that it is given, or 1, in place of the policy's. "+
			"Use the agent's proxy, or give the true cost to /v1/done")
	}
	if !w.TakesKeys && p.Key.Kind == policy.FromCaller {
		w.Warn(p.Name, "This way in has no caller to pass a key, so all requests share one allowance"+noCallerAdvice)
	}
	if !w.TakesKeys && p.Plan.Kind == policy.FromCaller {
		w.Warn(p.Name, "This way in has no caller to pass a plan, so all requests get the policy's own limit. Use plan: header:NAME, or ask /v1/check")
	}
	if !w.TakesKeys && p.Tenant.Kind == policy.FromCaller {
		w.Warn(p.Name, "This way in has no caller to pass a tenant, so all requests are one tenant's"+noCallerAdvice)
	}
}

// Warn logs a message about a policy, unless it has done so before.
func (w *Way) Warn(policyName, message string) {
	key := warning{policyName, message}
	if _, said := w.warned.Load(key); said || w.count.Load() >= mostWarnings {
		return
	}
	if _, said := w.warned.LoadOrStore(key, true); !said {
		w.count.Add(1)
		w.Log.Warn(message, "via", w.Name, "policy", policyName)
	}
}

// NeedsEnds reports whether a policy has more than a rate to enforce, and so must learn when requests end.
func NeedsEnds(p *policy.Policy) bool {
	return Capped(p) || p.Queue.Size > 0 || p.Target() > 0 || p.Adapt != nil && p.Adapt.Queue > 0
}

// Capped reports whether a policy, or any of its plans, has a fixed cap on requests in flight.
func Capped(p *policy.Policy) bool { return p.Concurrency > 0 || p.CapsKeys() }
