package mcp

import (
	"context"
	"fmt"
	"time"

	"github.com/flyball/flyball/cmd/internal/experiment"
	"github.com/flyball/flyball/cmd/internal/report"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/sim"
)

// A trial is small enough to answer while someone waits.
const (
	maxTrialRequests  = 1e7
	maxTrialLength    = time.Hour
	maxTrialInstances = 100
)

// runTrial reports on no limit, then the current policy, then the proposed one, on the service that
// `sim run` would model. The report has the form of `sim run --json`, without the timelines.
func runTrial(ctx context.Context, in *simulateInput, current, proposed policy.Policy) (*report.Report, error) {
	e, err := prepareTrial(in, current, proposed)
	if err != nil {
		return nil, err
	}
	laws, r := e.Runs(1)
	for i, law := range laws {
		r.Runs[i].Result, err = sim.Run(ctx, &e.Scenario, law, sim.Options{Seed: r.Seed})
		if err != nil {
			return nil, err
		}
	}
	return r, nil
}

func prepareTrial(in *simulateInput, current, proposed policy.Policy) (*experiment.Experiment, error) {
	if in.Instances < 0 || in.Instances > maxTrialInstances {
		return nil, fmt.Errorf("a trial has at most %d instances", maxTrialInstances)
	}
	e := &experiment.Experiment{Candidates: []experiment.Candidate{{Policy: current, Label: "current"}, {Policy: proposed, Label: "proposed"}}}
	e.ChooseObjectives()
	if err := e.CheckKeys(false); err != nil {
		return nil, err
	}
	service := experiment.Service{Capacity: in.Capacity, Latency: time.Duration(in.LatencyMS) * time.Millisecond, Instances: uint16(in.Instances)}
	if err := e.Model(service); err != nil {
		return nil, err
	}
	if len(in.Load) > 0 {
		e.Name, e.Description, e.Load = "given load", "", nil
	}
	for _, p := range in.Load {
		e.Load = append(e.Load, sim.Phase{For: time.Duration(p.Seconds) * time.Second, Rate: p.Rate})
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
