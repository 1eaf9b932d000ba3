package signals

import (
	"context"
	"sync"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/policy"
)

// The values of Result.Outcome.
const (
	outcomeOK      = "ok"             // one finite value
	outcomeEmpty   = "empty"          // no series, or too few samples so far
	outcomeNaN     = "NaN"            // NaN or an infinity; for p99, no requests
	outcomeStale   = "stale"          // a value, but too old for the law to use
	outcomeSeveral = "several series" // the query needs an aggregation
	outcomeFailed  = "error"          // the query or the server failed
)

// Result is what Check found for one signal.
type Result struct {
	Policy, Signal string
	// Outcome is "ok", "empty", "NaN", "stale", "several series" or "error".
	Outcome string
	// Reading.Missing has the cause of any outcome but "ok".
	Reading adaptive.Reading
}

// Check runs every signal's query afresh and waits for the answers. They are in the order of the policies.
func (p *Prometheus) Check(ctx context.Context, policies []policy.Policy) []Result {
	p.mu.Lock()
	feeds, uses := p.plan(policies, nil)
	p.mu.Unlock()
	var group sync.WaitGroup
	for _, f := range feeds {
		group.Go(func() { p.refresh(ctx, f) })
	}
	group.Wait()
	results := make([]Result, len(uses))
	for i, u := range uses {
		results[i] = Result{Policy: u.policy, Signal: u.signal}
		results[i].Reading, results[i].Outcome = u.feed.reading(u.policy, p.now())
		if r := &results[i]; r.Outcome == outcomeOK && r.Reading.Fault() != "" {
			r.Outcome, r.Reading.Missing = outcomeStale, r.Reading.Fault()
		}
	}
	return results
}
