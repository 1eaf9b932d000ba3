package agent

import (
	"errors"

	"github.com/flyball/flyball/limiter"
)

// Usage is how one allowance stands: the Plan in force, its Limit, what is Used and Remaining, and
// the time until its Reset.
type Usage = limiter.Usage

var errNoUsage = errors.New("the usage is kept in Redis, which cannot answer")

// Usage reads the allowance for a request's Key and Plan. It charges nothing and is not counted as
// a request. Under scope redis it asks Redis, and fails if that cannot answer. Under the other
// scopes it is this agent's allowance.
func (l *Limiter) Usage(req Request) (Usage, error) {
	usage, ok := l.core.UsageOf(limiter.Request{Key: l.core.Params().KeyFor(req.Key, req.Client), Plan: req.Plan}, l.clock.now())
	if !ok {
		return usage, errNoUsage
	}
	return usage, nil
}
