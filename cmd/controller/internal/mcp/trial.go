package mcp

import (
	"context"
	"fmt"
	"time"

	"github.com/flyball/flyball/cmd/internal/experiment"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/sim"
)

// A trial is small enough to answer while someone waits.
const (
	maxTrialRequests  = 1e7
	maxTrialLength    = time.Hour
	maxTrialInstances = 100
)

// trial compares a policy with a changed version of it, on the service that `sim run` would model.
// Zero values mean that command's defaults.
type trial struct {
	current, proposed policy.Policy
	capacity          string
	latency           time.Duration
	instances         int
	load              []sim.Phase
}

// trialReport has the form of `sim run --json`, without the timelines.
type trialReport struct {
	Version     int        `json:"version"`
	Scenario    string     `json:"scenario"`
	Description string     `json:"description,omitempty"`
	Seed        uint64     `json:"seed"`
	Setup       []string   `json:"setup"`
	Notes       []string   `json:"notes,omitempty"`
	Runs        []trialRun `json:"runs"`
}

type trialRun struct {
	Name string `json:"name"`
	*sim.Result
}

// run reports on no limit, then the current policy, then the proposed one.
func (t *trial) run(ctx context.Context) (*trialReport, error) {
	e, err := t.prepare()
	if err != nil {
		return nil, err
	}
	report := &trialReport{
		Version: 1, Scenario: e.Name, Description: e.Description, Seed: 1, Setup: e.Describe(), Notes: e.Notes,
		Runs: []trialRun{{Name: "no limit"}, {Name: "current"}, {Name: "proposed"}},
	}
	for i, law := range []sim.Law{sim.Unlimited{}, sim.Flyball{Policy: &t.current}, sim.Flyball{Policy: &t.proposed}} {
		report.Runs[i].Result, err = sim.Run(ctx, &e.Scenario, law, sim.Options{Seed: report.Seed})
		if err != nil {
			return nil, err
		}
	}
	return report, nil
}

func (t *trial) prepare() (*experiment.Experiment, error) {
	if t.instances < 0 || t.instances > maxTrialInstances {
		return nil, fmt.Errorf("a trial has at most %d instances", maxTrialInstances)
	}
	e := &experiment.Experiment{Candidates: []experiment.Candidate{{Policy: t.current, Label: "current"}, {Policy: t.proposed, Label: "proposed"}}}
	e.ChooseObjectives()
	if err := e.CheckKeys(false); err != nil {
		return nil, err
	}
	if err := e.Model(experiment.Service{Capacity: t.capacity, Latency: t.latency, Instances: uint16(t.instances)}); err != nil {
		return nil, err
	}
	if len(t.load) > 0 {
		e.Name, e.Description, e.Load = "given load", "", t.load
	}
	var requests, seconds float64
	for _, phase := range e.Load {
		requests, seconds = requests+phase.Rate*phase.For.Seconds(), seconds+phase.For.Seconds()
	}
	if requests > maxTrialRequests || seconds > maxTrialLength.Seconds() {
		return nil, fmt.Errorf("that is %.0f requests in %.0fs, and a trial has at most %.0f in %v: give a shorter load, or use `sim run`",
			requests, seconds, maxTrialRequests, policy.Duration(maxTrialLength))
	}
	return e, nil
}
