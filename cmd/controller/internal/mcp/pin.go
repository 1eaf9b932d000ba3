package mcp

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/flyball/flyball/cmd/controller/internal/loop"
	"github.com/flyball/flyball/internal/strictyaml"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/store/etcdstore"
)

// agentWait is how long a pin waits for the agents to apply it, as `controller pin` does by default.
const agentWait = 3 * time.Second

type unpinInput struct {
	Policy string `json:"policy" jsonschema:"the policy's name"`
	Why    string `json:"why" jsonschema:"the reason, which goes into the history"`
}

type pinInput struct {
	unpinInput
	Rate string `json:"rate" jsonschema:"such as 500/s or 100/m, from the policy's min_rate to its max_rate, if it has one"`
	For  string `json:"for" jsonschema:"how long the pin lasts, such as 15m"`
}

type changed struct {
	Expires time.Time `json:"expires,omitzero"`
	Agents  int       `json:"agents"`
	rollout
	Note string `json:"note,omitzero"`
}

func (s *server) pin(ctx context.Context, in pinInput) (any, error) {
	rate, err := policy.ParseRate(in.Rate)
	if err != nil {
		return nil, err
	}
	lasts, err := strictyaml.ParseDuration(in.For)
	if err != nil || lasts < time.Second || lasts > s.MaxPin {
		return nil, fmt.Errorf("for must be a duration from 1s to %v", policy.Duration(s.MaxPin))
	}
	p, err := loop.ReadPolicy(ctx, s.Store, in.Policy)
	if err != nil {
		return nil, err
	}
	if p.Adapt == nil {
		return nil, fmt.Errorf("%s has a fixed limit, and so no bounds to pin within; an operator can pin it", p.Name)
	}
	if p.Rate.IsZero() && p.Adapt.MinRate.IsZero() {
		return nil, fmt.Errorf("%s has neither a rate nor a min_rate, so nothing says how low a pin is safe; an operator can pin it", p.Name)
	}
	if !p.Allows(rate) {
		return nil, fmt.Errorf("%s is outside the bounds of %s, %s; an operator can pin beyond them", rate, p.Name, p.DescribeBounds())
	}
	expires := time.Now().Add(lasts).UTC().Truncate(time.Millisecond)
	return s.apply(ctx, etcdstore.Change{Policy: p.Name, Override: wire.Override{Pin: rate, Expires: expires, Why: in.Why}})
}

func (s *server) unpin(ctx context.Context, in unpinInput) (any, error) {
	p, err := loop.ReadPolicy(ctx, s.Store, in.Policy)
	if err != nil {
		return nil, err
	}
	return s.apply(ctx, etcdstore.Change{Policy: p.Name, Override: wire.Override{Why: in.Why}, End: true})
}

// apply never replaces or ends a pin that someone else made.
func (s *server) apply(ctx context.Context, change etcdstore.Change) (any, error) {
	if strings.TrimSpace(change.Override.Why) == "" {
		return nil, errors.New("why must give a reason")
	}
	change.Override.By = "mcp:" + s.Operator
	change.Allow = func(current wire.Override) error {
		if current.By != change.Override.By {
			return fmt.Errorf("%s is pinned by %s, and only an operator can change that", change.Policy, strictyaml.Quote(current.By))
		}
		return nil
	}
	previous, err := s.Store.Apply(ctx, change)
	if err != nil {
		return nil, err
	}
	if change.End && previous == nil {
		return nil, fmt.Errorf("%s is not pinned", change.Policy)
	}
	agents, err := loop.AwaitAgents(ctx, s.Store, agentWait)
	out := changed{Expires: change.Override.Expires, Agents: len(agents), rollout: rolloutOf(agents)}
	if err != nil {
		out.Note = "The change is stored, but whether agents applied it is unknown: " + err.Error()
	}
	return out, nil
}
