package agent

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/flyball/flyball/internal/seal"
	"github.com/flyball/flyball/internal/wire"
)

// answerLoop keeps in the receipt an answer to each question that operators are asking this agent.
// It has a goroutine of its own because it may wait for Redis.
func (a *Agent) answerLoop(ctx context.Context, id string, opener seal.Opener, asked signal) {
	var answered map[string][]wire.Finding
	for {
		select {
		case <-asked:
		case <-ctx.Done():
			return
		}
		a.mu.Lock()
		questions := a.sources.etcd.Questions
		a.mu.Unlock()
		answers, changed := map[string][]wire.Finding{}, false
		for _, name := range slices.Sorted(maps.Keys(questions)) {
			if len(answers) == wire.MaxQuestions {
				break
			}
			if findings, ok := answered[name]; ok {
				answers[name] = findings
				continue
			}
			key, err := opener.Open(questions[name].Sealed[id])
			if err == nil { // or else it is for other agents
				answers[name], changed = a.answer(ctx, questions[name], key), true
			}
		}
		if changed || len(answers) != len(answered) {
			a.mu.Lock()
			a.receipt.Answers, answered = answers, answers
			a.registration.Receipt(a.receipt)
			a.mu.Unlock()
		}
	}
}

// answer looks only at the policies that the service uses, since to look up another would join its fleet.
func (a *Agent) answer(ctx context.Context, q wire.Question, typed string) []wire.Finding {
	a.mu.Lock()
	limiters := slices.Clone(a.limiters)
	a.mu.Unlock()
	var refusing, others []wire.Finding
	for _, l := range limiters {
		if q.Policy != "" && q.Policy != l.name || ctx.Err() != nil {
			continue
		}
		switch f, ok := l.find(typed, q.Plan); {
		case !ok:
		case f.Refused != nil:
			refusing = append(refusing, f)
		case q.Policy != "" || l.core.Params().MaxKeys > 0 && (f.RedisDown || f.Allowance != nil && f.Allowance.Used > 0):
			others = append(others, f)
		}
	}
	slices.SortStableFunc(refusing, func(a, b wire.Finding) int { return cmp.Compare(a.Refused.Ago, b.Refused.Ago) })
	all := append(append([]wire.Finding{}, refusing...), others...)
	return all[:min(len(all), wire.MaxFindings)]
}

// find is not ok if no request to the policy could have the key.
func (l *Limiter) find(typed, plan string) (f wire.Finding, ok bool) {
	p := l.Policy()
	if p == nil {
		return f, false
	}
	req, last := Request{Plan: plan}, l.refused.recent.Latest()
	if !p.Key.IsZero() {
		key, err := wire.SpellKey(p, typed)
		if err != nil {
			return f, false
		}
		req.Key, last = key, l.refused.recent.Of(key)
	}
	f.Policy = l.name
	if last.Reason() != Admitted {
		f.Refused = &wire.Refusal{Reason: last.Reason().String(), Priority: last.Priority().String(), Ago: last.Age(l.clock.now()).Seconds()}
	}
	u, err := l.Usage(req)
	if plan == "" && u.LastPlan != "" { // only requests say which plan a key is on
		req.Plan = u.LastPlan
		u, err = l.Usage(req)
	}
	f.RedisDown = err != nil
	if err == nil && !math.IsInf(u.Limit, 1) {
		f.Allowance = &wire.Allowance{Plan: u.Plan, Limit: u.Limit, Used: u.Used, Remaining: u.Remaining, Reset: u.Reset.Seconds()}
	}
	return f, true
}
