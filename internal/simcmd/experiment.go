package simcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"time"

	"github.com/flyball/flyball/internal/chart"
	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/internal/strictyaml"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/sim"
	"github.com/flyball/flyball/sim/scenario"
	"github.com/flyball/flyball/sim/suite"
	"github.com/flyball/flyball/sim/trace"
)

const (
	defaultScenario = "surge"
	maxRequests     = 1e11 // hours of work
)

// experiment is a scenario and the policies to try in it.
type experiment struct {
	scenario.File
	candidates []candidate
	trace      *trace.Trace
	notes      []string
}

type candidate struct {
	policy.Policy
	label string
}

func (e *experiment) note(format string, args ...any) {
	e.notes = append(e.notes, fmt.Sprintf(format, args...))
}

// prepare returns an experiment even with an error, since its trace must be closed.
func (c *runCommand) prepare(ctx context.Context) (e *experiment, err error) {
	e = &experiment{}
	replay := c.trace.path != "" || c.trace.query != "" || c.trace.url != ""
	modelled := c.scenario != "" || !replay && len(c.configs) == 0 && !c.service.shapes()
	switch {
	case !replay && c.trace.options != trace.Options{Scale: 1, Speed: 1}:
		return e, cli.Usagef("the --trace.* flags need --trace or --trace.query")
	case modelled && c.service.shapes():
		return e, cli.Usagef("a scenario describes its own service: leave out --service.*, or the scenario")
	}
	if e.candidates, err = c.loadCandidates(); err != nil {
		return e, err
	}
	if modelled {
		if err := e.load(cmp.Or(c.scenario, defaultScenario)); err != nil {
			return e, err
		}
	}
	if replay {
		if e.trace, err = c.trace.open(ctx); err != nil {
			return e, err
		}
	}
	e.chooseObjectives()
	if !modelled {
		if err := c.service.model(e); err != nil {
			return e, err
		}
	}
	c.service.adjust(&e.Scenario)
	switch {
	case len(e.candidates) > 0:
	case e.Policy.Name == "":
		return e, cli.Usagef("%s has no policy: add one, or give --config.file", c.scenario)
	default:
		e.candidates = []candidate{{e.Policy, "flyball"}}
	}
	return e, e.chooseLoad()
}

func (e *experiment) load(name string) error {
	var names []string
	for _, s := range suite.Scenarios() {
		if names = append(names, s.Name); s.Name == name {
			e.Scenario = s.Scenario
			return nil
		}
	}
	file, err := scenario.Load(name)
	if errors.Is(err, fs.ErrNotExist) && filepath.Ext(name) == "" {
		return cli.Usagef("no scenario or file is called %q: %s", name, strictyaml.Suggest(name, names...))
	}
	if err == nil {
		e.File = *file
	}
	return err
}

func (c *runCommand) loadCandidates() (all []candidate, err error) {
	if len(c.configs) > maxConfigs {
		return nil, cli.Usagef("at most %d configs can be compared at once", maxConfigs)
	}
	if len(c.configs) == 0 && c.policy != "" {
		return nil, cli.Usagef("--policy needs --config.file")
	}
	for _, path := range c.configs {
		policies, err := policy.LoadFile(path)
		if err != nil {
			return nil, err
		}
		var names []string
		for _, p := range policies {
			names = append(names, p.Name)
		}
		i := slices.Index(names, c.policy)
		if c.policy == "" && len(names) == 1 {
			i = 0
		}
		if i < 0 {
			return nil, cli.Usagef("%s has the policies %q: choose one with --policy", path, names)
		}
		label := filepath.Base(path)
		if slices.ContainsFunc(c.configs, func(other string) bool { return other != path && filepath.Base(other) == label }) {
			label = path
		}
		all = append(all, candidate{policies[i], label})
	}
	return all, nil
}

// chooseObjectives scores every run alike: on the first config that has objectives, or else the scenario's.
func (e *experiment) chooseObjectives() {
	if i := slices.IndexFunc(e.candidates, func(c candidate) bool { return c.Adapt != nil }); i >= 0 {
		if e.Policy = e.candidates[i].Policy; len(e.candidates) > 1 {
			e.note("Every run is scored on the objectives of %s.", e.candidates[i].label)
		}
	} else if len(e.candidates) > 0 && e.Policy.Name == "" {
		e.Policy = e.candidates[0].Policy
	}
	for _, c := range e.candidates {
		if !c.Key.IsZero() && (e.trace == nil || e.trace.Summary.Columns["key"] == "") {
			e.note("%s limits each key, but this traffic has no keys, so it all counts as one: see --trace.key.", c.label)
		}
	}
}

func (e *experiment) chooseLoad() error {
	if e.trace == nil {
		if len(e.Load) == 0 {
			return cli.Usagef("the scenario has no load: add one, or give --trace")
		}
		return nil
	}
	s := &e.trace.Summary
	if s.Requests > maxRequests || s.SpanSeconds > 10*365*24*3600 {
		return fmt.Errorf("%s requests over %s are too much to simulate: see --trace.from, --trace.to and --trace.speed",
			chart.Number(s.Requests), chart.Elapsed(s.SpanSeconds))
	}
	e.Load, e.Arrivals = nil, e.trace.Replay(e.UnloadedMean()-e.Service.Dependency.Latency)
	if e.Name == "" {
		e.Name = s.Name
		if s.Format != trace.QueryFormat {
			e.Name = filepath.Base(s.Name)
		}
	}
	e.notes = append(e.notes, s.Notes...)
	if s.BadRows > 0 {
		e.note("%d bad rows were left out, starting with %s.", s.BadRows, s.Bad[0])
	}
	if s.MissingSteps > 0 {
		e.note("%d steps of the trace have no row, and were replayed as idle.", s.MissingSteps)
	}
	return nil
}

func (e *experiment) describe() (lines []string) {
	if e.trace != nil {
		s := &e.trace.Summary
		lines = append(lines, fmt.Sprintf("Traffic: %s read as %s; %s requests in %s, mean %s/s, peak %s/s.", s.Format, s.Kind,
			chart.Number(s.Requests), chart.Elapsed(math.Ceil(s.SpanSeconds)), chart.Number(s.MeanRate), chart.Number(s.PeakRate)))
	}
	instances := "1 instance"
	if n := e.Service.Instances; n > 1 {
		instances = fmt.Sprint(n, " instances")
	}
	lines = append(lines, fmt.Sprintf("Service: %s, capacity %s/s, %s a request when idle; scraped every %v.", instances,
		chart.Number(e.Capacity()), chart.Seconds(e.UnloadedMean().Seconds()),
		policy.Duration(cmp.Or(e.Metrics.ScrapeInterval, sim.DefaultScrapeInterval))))
	if deadline := cmp.Or(e.Deadline, e.Objectives().P99, e.Clients.Timeout); e.Service.Backlog.Deadline > 0 {
		lines = append(lines, fmt.Sprintf("Goodput is jobs finished within %v.", policy.Duration(e.Service.Backlog.Deadline)))
	} else if deadline > 0 {
		lines = append(lines, fmt.Sprintf("Goodput is answers within %v.", policy.Duration(deadline.Round(time.Microsecond))))
	}
	return lines
}
