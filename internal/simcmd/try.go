package simcmd

import (
	"context"
	"fmt"
	"time"

	"github.com/flyball/flyball/internal/simreport"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/sim"
)

// A Trial is small enough to answer while someone waits.
const (
	maxTrialRequests  = 1e7
	maxTrialLength    = time.Hour
	maxTrialInstances = 100
)

// Trial compares a policy with a changed version of it, on the service that `sim run` would model.
// Zero values mean that command's defaults.
type Trial struct {
	Current, Proposed policy.Policy
	Capacity          string
	Latency           time.Duration
	Instances         int
	Load              []sim.Phase
}

// Run reports on no limit, then the current policy, then the proposed one. It leaves out the timelines.
func (t *Trial) Run(ctx context.Context) (*simreport.Report, error) {
	e, err := t.prepare()
	if err != nil {
		return nil, err
	}
	report := &simreport.Report{
		Version: 1, Scenario: e.Name, Description: e.Description, Seed: 1, Setup: e.describe(), Notes: e.notes, Objectives: e.objectives(),
		Runs: []simreport.Run{{Name: "no limit"}, {Name: "current"}, {Name: "proposed"}},
	}
	for i, law := range []sim.Law{sim.Unlimited{}, sim.Flyball{Policy: &t.Current}, sim.Flyball{Policy: &t.Proposed}} {
		if report.Runs[i].Result, err = sim.Run(ctx, &e.Scenario, law, sim.Options{Seed: report.Seed}); err != nil {
			return nil, err
		}
	}
	return report, nil
}

func (t *Trial) prepare() (*experiment, error) {
	if t.Instances < 0 || t.Instances > maxTrialInstances {
		return nil, fmt.Errorf("a trial has at most %d instances", maxTrialInstances)
	}
	e := &experiment{candidates: []candidate{{t.Current, "current"}, {t.Proposed, "proposed"}}}
	e.chooseObjectives()
	if err := e.checkKeys(false); err != nil {
		return nil, err
	}
	service := serviceFlags{capacity: t.Capacity, latency: t.Latency, instances: uint16(t.Instances)}
	if err := service.model(e); err != nil {
		return nil, err
	}
	if len(t.Load) > 0 {
		e.Name, e.Description, e.Load = "given load", "", t.Load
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
