package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/flyball/flyball/cmd/internal/experiment"
	"github.com/flyball/flyball/cmd/sim/internal/suite"
	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/internal/policyset"
	"github.com/flyball/flyball/internal/strictyaml"
	"github.com/flyball/flyball/internal/text"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/sim/scenario"
	"github.com/flyball/flyball/sim/trace"
)

const (
	maxSilence  = 7 * 24 * time.Hour // about a second of work
	maxRequests = 1e11               // hours of work
)

// plan is the experiment that the flags of `sim run` ask for.
type plan struct{ experiment.Experiment }

// prepare returns a plan even with an error, since its trace must be closed.
func (c *runCommand) prepare(ctx context.Context) (e *plan, err error) {
	e = &plan{}
	replay := c.trace.path != "" || c.trace.query != "" || c.trace.url != ""
	modelled := c.scenario != "" || !replay && len(c.configs) == 0 && !c.service.shapes()
	switch {
	case !replay && c.trace.options != trace.Options{Scale: 1, Speed: 1}:
		return e, cli.Usagef("the --trace.* flags need --trace or --trace.query")
	case modelled && c.service.shapes():
		return e, cli.Usagef("a scenario describes its own service: leave out --service.* and --model.*, or the scenario")
	}
	if err := c.loadCandidates(e); err != nil {
		return e, err
	}
	if modelled {
		if err := e.load(ctx, cmp.Or(c.scenario, experiment.DefaultScenario)); err != nil {
			return e, err
		}
	}
	e.ChooseObjectives()
	streams := !modelled && (c.service.model.given() || e.Policy.Adapt != nil && e.Policy.Adapt.FirstToken > 0)
	if replay {
		c.trace.options.Tokens = streams || e.Service.Model != nil
		e.Trace, err = c.trace.open(ctx)
		if err != nil {
			return e, err
		}
	}
	switch {
	case streams:
		err = e.modelServer(&c.service)
	case !modelled:
		err = e.CheckComparable(c.service.Service)
		if err == nil {
			err = e.Model(c.service.Service)
		}
	}
	if err != nil {
		return e, err
	}
	c.service.adjust(&e.Scenario)
	switch {
	case len(e.Candidates) > 0:
	case e.Policy.Name == "":
		return e, cli.Usagef("%s has no policy: add one, or give --config.file", c.scenario)
	default:
		e.Candidates = []experiment.Candidate{{Policy: e.Policy, Label: "flyball"}}
	}
	if err := e.CheckKeys(c.trace.options.Key != ""); err != nil {
		return e, err
	}
	return e, e.chooseLoad(c.trace.query != "")
}

func (e *plan) load(ctx context.Context, name string) error {
	var names []string
	for _, s := range suite.Scenarios() {
		names = append(names, s.Name)
		if s.Name == name {
			e.Scenario = s.Scenario
			return nil
		}
	}
	file, err := scenario.Load(name)
	if errors.Is(err, fs.ErrNotExist) && filepath.Ext(name) == "" {
		return cli.Usagef("no scenario or file is called %q: %s", name, strictyaml.Suggest(name, names...))
	}
	if err != nil {
		return cmp.Or(mistakenFile(ctx, name), err)
	}
	e.File = *file
	return nil
}

// mistakenFile says which flag takes a file that is no scenario, if any does.
func mistakenFile(ctx context.Context, path string) error {
	if _, err := policy.LoadFile(path); err == nil {
		return cli.Usagef("%s is a policy file, not a scenario: write --config.file=%[1]s", path)
	}
	if t, err := trace.Open(ctx, path, trace.Options{}); err == nil {
		defer t.Close()
		return cli.Usagef("%s is a trace, not a scenario: write --trace=%[1]s", path)
	}
	return nil
}

func (c *runCommand) loadCandidates(e *plan) error {
	if len(c.configs) > maxConfigs {
		return cli.Usagef("at most %d configs can be compared at once", maxConfigs)
	}
	if len(c.configs) == 0 && c.policy != "" {
		return cli.Usagef("--policy needs --config.file")
	}
	for _, path := range c.configs {
		p, err := e.choosePolicy(path, c.policy)
		if err != nil {
			return err
		}
		label := filepath.Base(path)
		if slices.ContainsFunc(c.configs, func(other string) bool { return other != path && filepath.Base(other) == label }) {
			label = path
		}
		e.Candidates = append(e.Candidates, experiment.Candidate{Policy: p, Label: label})
	}
	return nil
}

// choosePolicy gives the policy of that name or, with no name, the file's only one, or its only adaptive one.
func (e *plan) choosePolicy(path, name string) (policy.Policy, error) {
	policies, err := policyset.Load(path)
	if err != nil {
		return policy.Policy{}, err
	}
	var names []string
	var adaptive []policy.Policy
	for _, p := range policies {
		if p.Name == name || name == "" && len(policies) == 1 {
			return p, nil
		}
		names = append(names, p.Name)
		if p.Adapt != nil {
			adaptive = append(adaptive, p)
		}
	}
	if name != "" || len(adaptive) != 1 {
		return policy.Policy{}, cli.Usagef("%s has the policies %q: choose one with --policy", path, names)
	}
	e.Note("Of the policies in %s, only %s is tried, as the one that adapts: see --policy.", path, adaptive[0].Name)
	return adaptive[0], nil
}

// chooseLoad replays the trace, if there is one, in place of the scenario's load.
func (e *plan) chooseLoad(fromQuery bool) error {
	if e.Trace == nil {
		if len(e.Load) == 0 {
			return cli.Usagef("the scenario has no load: add one, or give --trace")
		}
		return nil
	}
	s := &e.Trace.Summary
	if err := checkSilence(s); err != nil {
		return err
	}
	if e.ScoreFrom > 0 && e.ScoreFrom.Seconds() >= s.SpanSeconds {
		return fmt.Errorf("the scenario is scored from %v, but the trace ends at %s", policy.Duration(e.ScoreFrom), text.Elapsed(s.SpanSeconds))
	}
	if s.Requests > maxRequests || s.SpanSeconds > 10*365*24*3600 {
		return fmt.Errorf("%s requests over %s are too much to simulate: see --trace.from, --trace.to and --trace.speed",
			text.Short(s.Requests), text.Elapsed(s.SpanSeconds))
	}
	e.measureTokens()
	e.Load, e.Arrivals = nil, e.Trace.Replay(e.Service.MeanWork())
	if e.Name == "" {
		e.Name = s.Name
		if !fromQuery {
			e.Name = filepath.Base(s.Name)
		}
	}
	if s.PeakRate < e.Capacity()/2 {
		e.Note("The trace peaks at %s of the capacity: to see an overload, raise --trace.scale.", text.Percent(s.PeakRate/e.Capacity()))
	}
	e.Notes = append(e.Notes, s.Notes...)
	if s.BadRows > 0 {
		e.Note("%d bad rows were left out, starting with %s.", s.BadRows, s.Bad[0])
	}
	if s.MissingSteps > 0 {
		e.Note("%d steps of the trace have no row, and were replayed as idle.", s.MissingSteps)
	}
	return nil
}

// checkSilence refuses a trace that would spend most of a long simulation with nothing arriving.
func checkSilence(s *trace.Summary) error {
	if s.Silence != nil && s.Silence.Seconds/s.Speed > maxSilence.Seconds() {
		return fmt.Errorf("%s: %s", s.Name, s.Silence)
	}
	return nil
}
