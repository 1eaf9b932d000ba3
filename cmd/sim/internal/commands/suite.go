package commands

import (
	"context"
	"fmt"
	"io"
	"path"
	"slices"

	"github.com/flyball/flyball/cmd/sim/internal/rivals"
	"github.com/flyball/flyball/cmd/sim/internal/suite"
	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/sim"
)

// These keep the suite's tables, and its memory, in bounds.
const (
	maxSeeds    = 100
	maxRandom   = 1000
	maxTimeline = 10_000
	// maxTraced requests take about an hour of CPU, over all laws and seeds.
	maxTraced = 50e6
)

type suiteFlags struct {
	laws, scenarios  []string
	seeds, random    int
	healthy          int
	timeline         int
	seed             uint64
	list, tune, json bool
	trace            *traceFlags
}

func addSuite(app *cli.App) {
	var f suiteFlags
	cmd := app.Command("suite", "Compare flyball with its rivals and ablations.")
	cli.List(cmd.Flag("laws", "Only these laws; * matches any text.").PlaceHolder("NAME,..."), &f.laws)
	cli.List(cmd.Flag("scenarios", "Only these scenarios; * matches any text.").PlaceHolder("NAME,..."), &f.scenarios)
	cmd.Flag("seeds", "Runs of each law in each scenario.").Default("5").IntVar(&f.seeds)
	cmd.Flag("random", "Draw this many scenarios, in place of the built-in ones.").PlaceHolder("N").IntVar(&f.random)
	cmd.Flag("healthy", "Draw this many services that need no limiter, and report what each law refuses.").PlaceHolder("N").IntVar(&f.healthy)
	cmd.Flag("seed", "Seed from which --random and --healthy draw.").Default("1").Uint64Var(&f.seed)
	cmd.Flag("list", "List the scenarios and laws, and run nothing.").BoolVar(&f.list)
	cmd.Flag("timeline", "Show one law in one scenario over time, in at most this many rows.").PlaceHolder("ROWS").IntVar(&f.timeline)
	cmd.Flag("tune", "Search for each rival's best tuning, and write the result as JSON.").BoolVar(&f.tune)
	cmd.Flag("json", "Write JSON.").BoolVar(&f.json)
	f.trace = addTraceFlags(cmd)
	cmd.Flag("trace", "Overload a service with this traffic, in place of the built-in scenarios.").PlaceHolder("FILE").StringVar(&f.trace.path)
	app.Handle(cmd, f.run)
}

func (f *suiteFlags) run(ctx context.Context, env cli.Env) error {
	switch {
	case f.seeds < 1 || f.seeds > maxSeeds:
		return cli.Usagef("--seeds must be from 1 to %d", maxSeeds)
	case f.random < 0 || f.random > maxRandom:
		return cli.Usagef("--random must be from 1 to %d", maxRandom)
	case f.healthy < 0 || f.healthy > maxRandom:
		return cli.Usagef("--healthy must be from 1 to %d", maxRandom)
	case f.timeline < 0 || f.timeline == 1 || f.timeline > maxTimeline:
		return cli.Usagef("--timeline must be from 2 to %d", maxTimeline)
	}
	switch traced := f.trace.path != "" || f.trace.query != ""; {
	case traced && f.random > 0:
		return cli.Usagef("give a trace or --random, not both")
	case f.healthy > 0 && (traced || f.random > 0 || f.tune):
		return cli.Usagef("--healthy does not go with a trace, --random or --tune")
	case f.healthy > 0:
		return f.compare(ctx, env, suite.Healthy(f.healthy, f.seed))
	case traced:
		return f.overload(ctx, env)
	case f.random > 0:
		return f.compare(ctx, env, suite.Random(f.random, f.seed))
	}
	return f.compare(ctx, env, suite.Scenarios())
}

func (f *suiteFlags) overload(ctx context.Context, env cli.Env) error {
	t, err := f.trace.open(ctx)
	if err != nil {
		return err
	}
	defer t.Close()
	if t.Summary.Requests > maxTraced {
		return fmt.Errorf("%s has %.0f requests, and the suite takes %.0f: cut it with --trace.from and --trace.to, or thin it with --trace.scale",
			t.Summary.Name, t.Summary.Requests, maxTraced)
	}
	if err := checkSilence(&t.Summary); err != nil {
		return err
	}
	if t.Summary.BadRows > 0 {
		env.Log.Warn("Bad rows were left out", "count", t.Summary.BadRows, "first", t.Summary.Bad)
	}
	cases, err := suite.Overload("trace", t.Summary.MeanRate, t.Replay)
	if err != nil {
		return fmt.Errorf("%s: %w", t.Summary.Name, err)
	}
	return f.compare(ctx, env, cases)
}

func (f *suiteFlags) compare(ctx context.Context, env cli.Env, cases []suite.Case) error {
	cases, err := matching("scenario", cases, f.scenarios, func(c suite.Case) string { return c.Name })
	if err != nil {
		return err
	}
	if f.tune {
		return f.search(ctx, env, cases)
	}
	contenders, err := suite.Contenders()
	if err != nil {
		return err
	}
	contenders, err = matching("law", contenders, f.laws, func(c suite.Contender) string { return c.Name })
	if err != nil {
		return err
	}
	switch {
	case f.list:
		listSuite(env.Stdout, cases, contenders)
		return nil
	case f.timeline > 0:
		return f.follow(ctx, env, cases, contenders)
	}
	bar := newProgress(env.RawStderr, "comparing", int64(len(cases)*f.seeds))
	opts := suite.Options{Seeds: f.seeds, Progress: bar.set}
	var report interface{ WriteTable(io.Writer) error }
	if f.healthy > 0 {
		report, err = suite.MeasureHarm(ctx, cases, contenders, opts)
	} else {
		report, err = suite.Compare(ctx, cases, contenders, opts)
	}
	bar.finish()
	if err != nil {
		return err
	}
	if f.json {
		return cli.PrintJSON(env.Stdout, report)
	}
	return report.WriteTable(env.Stdout)
}

func (f *suiteFlags) search(ctx context.Context, env cli.Env, cases []suite.Case) error {
	chosen, err := matching("rival", rivals.All(), f.laws, func(r rivals.Rival) string { return r.Name })
	if err != nil {
		return err
	}
	bar := newProgress(env.RawStderr, "tuning", int64(len(chosen)))
	tunings, err := suite.Tune(ctx, cases, chosen, bar.set)
	bar.finish()
	if err != nil {
		return err
	}
	return cli.PrintJSON(env.Stdout, tunings)
}

func (f *suiteFlags) follow(ctx context.Context, env cli.Env, cases []suite.Case, contenders []suite.Contender) error {
	if len(cases) != 1 || len(contenders) != 1 && len(f.laws) > 0 {
		return cli.Usagef("--timeline needs one scenario and one law")
	}
	if cases[0].Gateway && !contenders[0].Gateway {
		return cli.Usagef("%s cannot run in a gateway", contenders[0].Name)
	}
	result, err := sim.Run(ctx, &cases[0].Scenario, contenders[0].Law, sim.Options{Seed: 1, Points: f.timeline})
	if err != nil {
		return err
	}
	if f.json {
		return cli.PrintJSON(env.Stdout, result)
	}
	return suite.WriteTimeline(env.Stdout, result.Timeline)
}

func listSuite(out io.Writer, cases []suite.Case, contenders []suite.Contender) {
	fmt.Fprintln(out, "Scenarios:")
	for _, c := range cases {
		fmt.Fprintf(out, "  %-22s %s\n", c.Name, c.Description)
	}
	fmt.Fprintln(out, "Laws:")
	for _, c := range contenders {
		fmt.Fprintf(out, "  %s\n", c.Name)
	}
}

// matching keeps what any pattern matches, or everything if there are none.
func matching[T any](what string, all []T, patterns []string, name func(T) string) ([]T, error) {
	matches := func(pattern string, item T) bool {
		ok, _ := path.Match(pattern, name(item)) // a bad pattern matches nothing, which is reported below
		return ok
	}
	for _, pattern := range patterns {
		if !slices.ContainsFunc(all, func(item T) bool { return matches(pattern, item) }) {
			return nil, cli.Usagef("no %s matches %q; --list shows them", what, pattern)
		}
	}
	return slices.DeleteFunc(all, func(item T) bool {
		return len(patterns) > 0 && !slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, item) })
	}), nil
}
