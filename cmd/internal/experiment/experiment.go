package experiment

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/flyball/flyball/cmd/internal/report"
	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/sim"
	"github.com/flyball/flyball/sim/scenario"
	"github.com/flyball/flyball/sim/trace"
)

// DefaultScenario names the overload that is run when the user gives no load.
const DefaultScenario = "surge"

// Experiment is a scenario and the policies to try in it.
type Experiment struct {
	scenario.File
	Candidates []Candidate
	// Trace is nil unless recorded traffic is replayed.
	Trace *trace.Trace
	// Notes tell the user what had to be assumed.
	Notes []string
}

// Candidate is a policy to try, and what the report calls it.
type Candidate struct {
	policy.Policy
	Label string
}

// Note adds to Notes.
func (e *Experiment) Note(format string, args ...any) {
	e.Notes = append(e.Notes, fmt.Sprintf(format, args...))
}

// Runs gives the laws to run, no limit and then each candidate, and a report that lacks only their results.
func (e *Experiment) Runs(seed uint64) ([]sim.Law, *report.Report) {
	laws := []sim.Law{sim.Unlimited{}}
	r := &report.Report{
		Version: 1, Scenario: e.Name, Description: e.Description, Seed: seed, Setup: e.describe(), Notes: e.Notes,
		Runs: []report.Run{{Name: "no limit", LimitUnits: e.limitUnits(&policy.Policy{})}},
	}
	for i := range e.Candidates {
		laws = append(laws, sim.Flyball{Policy: &e.Candidates[i].Policy})
		r.Runs = append(r.Runs, report.Run{Name: e.Candidates[i].Label, LimitUnits: e.limitUnits(&e.Candidates[i].Policy)})
	}
	for _, part := range e.Parts() {
		r.Objectives = append(r.Objectives, part.Objectives())
	}
	return laws, r
}

// limitUnits says what each endpoint's limit counts, where that is not all its requests.
func (e *Experiment) limitUnits(main *policy.Policy) []string {
	unit := func(p *policy.Policy, counted string) string {
		switch {
		case !p.Key.IsZero():
			return cmp.Or(counted, "requests") + " a second for each key"
		case counted != "":
			return counted + " a second"
		}
		return ""
	}
	cost := ""
	if e.Trace != nil {
		cost = e.Trace.Summary.Columns["cost"]
	}
	units := []string{unit(main, cost)}
	for _, endpoint := range e.Endpoints {
		if endpoint.Policy == nil {
			units = append(units, units[0])
		} else {
			units = append(units, unit(endpoint.Policy, ""))
		}
	}
	return units
}

// ChooseObjectives scores every run alike: on the first config that has objectives, or else the scenario's.
func (e *Experiment) ChooseObjectives() {
	if i := slices.IndexFunc(e.Candidates, func(c Candidate) bool { return c.Adapt != nil }); i >= 0 {
		e.Policy = e.Candidates[i].Policy
		if len(e.Candidates) > 1 {
			e.Note("Every run is scored on the objectives of %s.", e.Candidates[i].Label)
		}
	} else if len(e.Candidates) > 0 && e.Policy.Name == "" {
		e.Policy = e.Candidates[0].Policy
	}
}

// CheckKeys compares what each policy limits with the keys that the traffic has. Unless a column
// was named, those are an access log's clients.
func (e *Experiment) CheckKeys(named bool) error {
	for _, c := range e.Candidates {
		switch source := c.Key.String(); {
		case c.Key.IsZero():
		case e.Trace == nil || e.Trace.Summary.Columns["key"] == "":
			e.Note("%s limits each key, but this traffic has no keys, so it all counts as one: see --trace.key.", c.Label)
		case named || source == "ip":
		case source == "path":
			return cli.Usagef("%s limits each path, but a log's keys are its clients: give --trace.key=path", c.Label)
		default:
			e.Note("%s limits each %s, which the log lacks, so its clients stand in: see --trace.key.", c.Label, source)
		}
	}
	return nil
}
