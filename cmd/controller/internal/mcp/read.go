package mcp

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/flyball/flyball/cmd/controller/internal/loop"
	"github.com/flyball/flyball/cmd/controller/internal/why"
	"github.com/flyball/flyball/internal/wire"
)

// An answer has to fit in an assistant's context.
const (
	mostListed   = 50
	mostEvents   = 200
	recentEvents = 10
	fewOverrides = 3
)

type named struct {
	Policy string `json:"policy" jsonschema:"the policy's name"`
}

type statusInput struct {
	Offset int `json:"offset,omitempty" jsonschema:"how many policies to skip; each answer has up to 50"`
}

type overview struct {
	loop.Status
	TotalPolicies int `json:"total_policies"`
	rollout
	// Agents is a count, and takes the place of Status.Agents in the JSON.
	Agents int    `json:"agents"`
	Note   string `json:"note,omitzero"`
}

// rollout says whether a change has landed everywhere.
type rollout struct {
	Applied int `json:"agents_current"`
	// Each of these names only the first few.
	Behind       []string `json:"agents_behind,omitzero"`
	Lost         []string `json:"agents_lost,omitzero"`
	WithoutRedis []string `json:"agents_with_redis_down,omitzero"`
}

func rolloutOf(agents []loop.AgentStatus) rollout {
	few := func(ids []string) []string { return ids[:min(len(ids), mostListed)] }
	behind, lost := loop.Behind(agents), loop.Lost(agents)
	return rollout{len(agents) - len(behind) - len(lost), few(behind), few(lost), few(loop.WithoutRedis(agents))}
}

func (s *server) status(ctx context.Context, in statusInput) (any, error) {
	status, note, err := s.read(ctx)
	all := status.Policies
	slices.SortStableFunc(all, func(a, b loop.PolicyStatus) int {
		return cmp.Compare(b.Load.Offered-b.Load.Admitted, a.Load.Offered-a.Load.Admitted)
	})
	first := min(max(0, in.Offset), len(all))
	status.Policies = all[first:min(len(all), first+mostListed)]
	for i := range status.Policies {
		p := &status.Policies[i]
		p.Partial = p.Partial[:min(len(p.Partial), fewOverrides)]
	}
	return overview{Status: status, TotalPolicies: len(all), Agents: len(status.Agents), rollout: rolloutOf(status.Agents), Note: note}, err
}

type explanation struct {
	loop.PolicyStatus
	Controller bool         `json:"controller"`
	Stale      bool         `json:"stale,omitzero"`
	Recent     []wire.Event `json:"recent_history"`
	Notes      []string     `json:"notes,omitzero"`
}

func (s *server) explain(ctx context.Context, in named) (any, error) {
	status, note, err := s.read(ctx)
	if err != nil {
		return nil, err
	}
	e := explanation{Controller: status.Controller, Stale: status.Stale}
	e.PolicyStatus, err = status.Policy(in.Policy)
	if err != nil {
		return nil, err
	}
	if len(e.Partial) > mostListed {
		e.Notes = append(e.Notes, fmt.Sprintf("Only %d of %d partial overrides are listed.", mostListed, len(e.Partial)))
		e.Partial = e.Partial[:mostListed]
	}
	if note != "" {
		e.Notes = append(e.Notes, note)
	}
	e.Recent, err = loop.ReadHistory(ctx, s.Store, in.Policy, recentEvents)
	if err != nil {
		e.Notes = append(e.Notes, "The history could not be read: "+err.Error())
	}
	return e, nil
}

type whyInput struct {
	Key    string `json:"key" jsonschema:"the client's key or address, whole, as its requests give it"`
	Policy string `json:"policy,omitempty" jsonschema:"only this policy; the default is every one that has counted or refused the key"`
	Plan   string `json:"plan,omitempty" jsonschema:"the client's plan; the default is the one on which it was last charged"`
}

func (s *server) why(ctx context.Context, in whyInput) (any, error) {
	return why.Ask(ctx, s.Store, why.Query{Key: in.Key, Policy: in.Policy, Plan: in.Plan, Wait: agentWait})
}

type historyInput struct {
	Policy string `json:"policy,omitempty" jsonschema:"only this policy's events"`
	Limit  int    `json:"limit,omitempty" jsonschema:"how many of the latest, up to 200; the default is 50"`
}

func (s *server) history(ctx context.Context, in historyInput) (any, error) {
	if in.Limit < 0 || in.Limit > mostEvents {
		return nil, fmt.Errorf("limit must be from 1 to %d", mostEvents)
	}
	events, err := loop.ReadHistory(ctx, s.Store, in.Policy, cmp.Or(in.Limit, mostListed))
	return loop.HistoryPage{Events: events}, err
}

type outlook struct {
	Load     wire.Load `json:"load_now"`
	Agents   int       `json:"agents_now"`
	Forecast *float64  `json:"offered_in_30_minutes,omitzero"`
	Replicas int       `json:"recommended_replicas,omitzero"`
	Note     string    `json:"note,omitzero"`
}

func (s *server) forecast(ctx context.Context, in named) (any, error) {
	status, err := s.live(ctx)
	if err != nil {
		return nil, err
	}
	p, err := status.Policy(in.Policy)
	out := outlook{Load: p.Load, Agents: p.Agents, Forecast: p.Forecast, Replicas: p.RecommendedReplicas}
	if p.Forecast == nil {
		out.Note = "There is no forecast: the controller needs --prometheus.url, and a history of this policy's load there."
	}
	return out, err
}
