package commands

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/flyball/flyball/cmd/internal/report"
	"github.com/flyball/flyball/cmd/sim/internal/suite"
	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/internal/text"
	"github.com/flyball/flyball/sim"
)

const (
	timelinePoints = 900 // about one a pixel
	maxConfigs     = 5
)

type runCommand struct {
	scenario, policy, report string
	configs                  []string
	trace                    *traceFlags
	service                  serviceFlags
	seed                     uint64
	asJSON                   bool
}

func addRun(app *cli.App) {
	c := &runCommand{}
	cmd := app.Command("run", "Simulate a service with and without flyball. With no arguments, show a built-in overload.")
	cmd.Arg("scenario", "A scenario file, or a name from `sim scenarios`.").StringVar(&c.scenario)
	cmd.Flag("config.file", "A policy file, or folder of them, to try. Repeat it to compare several.").PlaceHolder("FILE").StringsVar(&c.configs)
	cmd.Flag("policy", "Which policy, when a file has several.").PlaceHolder("NAME").StringVar(&c.policy)
	cmd.Flag("report", "Also write an HTML page of charts.").PlaceHolder("FILE").StringVar(&c.report)
	cmd.Flag("json", "Write JSON, with the timeline.").BoolVar(&c.asJSON)
	cmd.Flag("seed", "The same seed gives the same output.").Default("1").Uint64Var(&c.seed)
	c.service.add(cmd)
	path := cmd.Flag("trace", "Recorded traffic to replay, or - for standard input.").PlaceHolder("FILE")
	c.trace = addTraceFlags(cmd)
	path.StringVar(&c.trace.path)
	app.Handle(cmd, c.run)

	app.Handle(app.Command("scenarios", "List the built-in scenarios."), func(_ context.Context, env cli.Env) error {
		var rows [][]string
		for _, s := range suite.Scenarios() {
			rows = append(rows, []string{s.Name, s.Description})
		}
		return report.WriteRows(env.Stdout, rows)
	})
}

func (c *runCommand) run(ctx context.Context, env cli.Env) error {
	if err := c.checkReportPath(); err != nil {
		return err
	}
	e, err := c.prepare(ctx)
	if e.Trace != nil {
		defer e.Trace.Close()
	}
	if err != nil {
		return err
	}
	r, err := e.run(ctx, c.seed, env.RawStderr)
	if err != nil {
		return err
	}
	// The page comes first, since a reader such as head ends the process by closing standard output.
	var pageErr error
	if c.report != "" {
		pageErr = writePage(c.report, r)
	}
	if c.asJSON {
		err = cli.PrintJSON(env.Stdout, r)
	} else {
		err = r.WriteText(env.Stdout)
	}
	err = errors.Join(pageErr, err)
	if failed := r.Failed(); err == nil && failed > 0 {
		err = fmt.Errorf("assertions failed: %d", failed)
	}
	return err
}

func (c *runCommand) checkReportPath() error {
	existing, err := os.Stat(c.report)
	if err != nil {
		return nil // nothing is there to lose
	}
	for _, path := range append([]string{c.scenario, c.trace.path}, c.configs...) {
		if input, err := os.Stat(path); err == nil && os.SameFile(input, existing) {
			return cli.Usagef("--report would overwrite %s", path)
		}
	}
	return nil
}

func writePage(path string, r *report.Report) error {
	var page bytes.Buffer
	if err := r.WriteHTML(&page); err != nil {
		return err
	}
	return os.WriteFile(path, page.Bytes(), 0o644)
}

func (e *plan) run(ctx context.Context, seed uint64, stderr io.Writer) (*report.Report, error) {
	laws, r := e.Runs(seed)
	length := e.Duration()
	if e.Trace != nil {
		r.Trace, length = &e.Trace.Summary, time.Duration(e.Trace.Summary.SpanSeconds*1e9)
	}
	if i := slices.IndexFunc(e.Changes, func(c sim.Change) bool { return c.At >= length }); i >= 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("The load ends at %s, so the events from %s on test nothing.",
			text.Elapsed(length.Seconds()), text.Elapsed(e.Changes[i].At.Seconds())))
	}
	bar := newProgress(stderr, "simulating", length.Milliseconds()*int64(len(laws)))
	defer bar.finish()
	var done atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for i, law := range laws {
		group.Go(func() (err error) {
			var reached int64
			r.Runs[i].Result, err = sim.Run(ctx, &e.Scenario, law, sim.Options{Seed: seed, Points: timelinePoints,
				Progress: func(now time.Duration) {
					bar.set(done.Add(now.Milliseconds() - reached))
					reached = now.Milliseconds()
				}})
			return err
		})
	}
	var reference *sim.Result
	if e.Trace == nil || e.NeedsReference() { // it takes several runs, and traces can be long
		group.Go(func() (err error) {
			reference, err = sim.Clairvoyant(ctx, &e.Scenario, sim.Options{Seed: seed})
			if errors.Is(err, sim.ErrNoReference) && !e.NeedsReference() {
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	e.judge(r, reference)
	return r, nil
}

func (e *plan) judge(r *report.Report, reference *sim.Result) {
	for i := range r.Runs {
		run := &r.Runs[i]
		if reference != nil {
			run.LostGoodput = new(run.Lost(reference))
		}
		if i > 0 {
			run.Assertions = e.Check(run.Result, reference)
		}
		for _, note := range run.Notes {
			if !slices.Contains(r.Notes, note) {
				r.Notes = append(r.Notes, note)
			}
		}
	}
}
