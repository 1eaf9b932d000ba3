package why

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/flyball/flyball/cmd/controller/internal/loop"
	"github.com/flyball/flyball/internal/seal"
	"github.com/flyball/flyball/internal/strictyaml"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/store/etcdstore"
)

// mostAsked bounds a question, which every agent receives whole, to about 100 kB.
const mostAsked = 500

// Query is what an operator wants to know.
type Query struct {
	// Key is as it was typed. It is not needed for a policy with no key.
	Key string
	// Policy and Plan are as in a wire.Question.
	Policy, Plan string
	// Wait is how long the agents have to answer.
	Wait time.Duration
}

// Report holds no key but as a mask.
type Report struct {
	// Policies come with those that refuse the key first.
	Policies []Standing `json:"policies"`
	// Agents counts those that could know something, and Answered those that said what.
	Agents   int `json:"agents"`
	Answered int `json:"agents_answered"`
	// Notes say what the report may lack.
	Notes []string `json:"notes,omitzero"`
}

// finding is a wire.Finding with the agent that made it.
type finding struct {
	wire.Finding
	agent string
}

// Ask makes a report. If the agents cannot be asked, it has what etcd knows and a note.
func Ask(ctx context.Context, store *etcdstore.Store, q Query) (Report, error) {
	if err := q.check(ctx, store); err != nil {
		return Report{}, err
	}
	agents, lost, err := store.ReadFleet(ctx)
	if err != nil {
		return Report{}, err
	}
	agents = slices.DeleteFunc(agents, func(a etcdstore.Agent) bool {
		_, uses := a.Report.Loads[q.Policy]
		return q.Policy != "" && !uses
	})
	answers, err := q.putTo(ctx, store, agents)
	report := Report{Agents: len(agents), Answered: len(answers)}
	switch {
	case err != nil:
		report.Notes = append(report.Notes, "The agents could not be asked, so counts and refusals may be missing: "+err.Error())
	case len(agents) == 0:
		report.Notes = append(report.Notes, "No agent that is connected to etcd has had such a request, so counts and refusals are unknown.")
	case len(answers) < len(agents):
		report.Notes = append(report.Notes, fmt.Sprintf("Not every agent answered, so counts and refusals may be missing. One from an older release cannot, and at most %d are asked.", mostAsked))
	}
	if len(lost) > 0 {
		report.Notes = append(report.Notes, "Some agents are lost, and may be enforcing old limits: see `controller status`.")
	}
	findings := map[string][]finding{}
	for _, agent := range agents {
		for _, f := range answers[agent.ID] {
			findings[f.Policy] = append(findings[f.Policy], finding{f, agent.ID})
		}
	}
	snapshot, err := store.Snapshot(ctx)
	if err != nil {
		return Report{}, err
	}
	report.Policies = standings(q, snapshot, findings, time.Now())
	return report, nil
}

func (q *Query) check(ctx context.Context, store *etcdstore.Store) error {
	if wire.IsMask(q.Key) {
		return errors.New("that is a masked key; give the key itself, and compare its mask")
	}
	if q.Policy == "" {
		if q.Key == "" {
			return errors.New("give a key")
		}
		return store.CheckInUse(ctx)
	}
	p, err := loop.ReadPolicy(ctx, store, q.Policy)
	if err != nil || p.Key.IsZero() {
		return err
	}
	if _, known := p.Plans[q.Plan]; !known && q.Plan != "" {
		return fmt.Errorf("%s has no plan %s", p.Name, strictyaml.Quote(q.Plan))
	}
	_, err = wire.SpellKey(&p, q.Key)
	return err
}

// putTo returns the answers that come in time, by agent.
func (q *Query) putTo(ctx context.Context, store *etcdstore.Store, agents []etcdstore.Agent) (map[string][]wire.Finding, error) {
	question := wire.Question{Policy: q.Policy, Plan: q.Plan, Sealed: map[string][]byte{}}
	for _, agent := range agents[:min(len(agents), mostAsked)] {
		if sealed, err := seal.For(agent.Receipt.PublicKey, q.Key); err == nil { // or else it has no public key
			question.Sealed[agent.ID] = sealed
		}
	}
	if len(question.Sealed) == 0 {
		return nil, nil
	}
	name, withdraw, err := store.Ask(ctx, question)
	if err != nil {
		return nil, err
	}
	defer withdraw()
	answers := map[string][]wire.Finding{}
	err = loop.Poll(ctx, q.Wait, func() (bool, error) {
		live, _, err := store.ReadFleet(ctx)
		for _, agent := range live {
			if findings, ok := agent.Receipt.Answers[name]; ok {
				answers[agent.ID] = findings
			}
		}
		return len(answers) >= len(question.Sealed), err
	})
	return answers, err
}
