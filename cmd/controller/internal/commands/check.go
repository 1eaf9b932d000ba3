package commands

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/internal/policyset"
	"github.com/flyball/flyball/internal/text"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/signals"
)

// checker checks policy files.
type checker struct {
	cli.Env
	// prometheus, if there is one, judges the queries. Otherwise they are parsed here, if promQL is set.
	prometheus *signals.Prometheus
	promQL     bool
	before     *baseline
}

func addCheck(app *cli.App) {
	var c checker
	cmd := app.Command("check", "Check policy files. With --prometheus.url, also run each signal's query. With --diff, show what they would change.")
	files := cmd.Arg("file", "Policy files or folders of them, each checked on its own.").Required().Strings()
	together := cmd.Flag("together", "Check them as one set, as a repeated --config.file loads them.").Bool()
	cmd.Flag("promql", "Without --prometheus.url, require every query to be PromQL. Give --no-promql for a dialect such as MetricsQL.").
		Default("true").BoolVar(&c.promQL)
	config := addPrometheusFlags(cmd)
	diff := addDiffFlags(cmd)
	app.Handle(cmd, func(ctx context.Context, env cli.Env) error {
		c.Env = env
		err := checkPrometheusFlags(config)
		if err != nil {
			return err
		}
		if config.URL != "" {
			c.prometheus, err = signals.NewPrometheus(*config)
			if err != nil {
				return err
			}
			defer c.prometheus.Close()
		}
		c.before, err = diff.load(ctx, env.Log)
		if err != nil {
			return err
		}
		sets := slices.Collect(slices.Chunk(*files, 1))
		if *together {
			sets = [][]string{*files}
		}
		failed := 0
		for _, paths := range sets {
			if !c.check(ctx, paths) {
				failed++
			}
		}
		if failed > 0 {
			return fmt.Errorf("%d of %s failed the check", failed, text.Count(len(sets), "file", "files"))
		}
		return nil
	})
}

func (c *checker) check(ctx context.Context, paths []string) (ok bool) {
	file := strings.Join(paths, ", ")
	policies, err := policyset.Load(paths...)
	if err == nil && c.prometheus == nil && c.promQL {
		err = checkQueries(file, policies)
	}
	if err != nil {
		fmt.Fprintln(c.Stderr, err)
		return false
	}
	fmt.Fprintf(c.Stdout, "%s: valid, %s\n", file, text.Count(len(policies), "policy", "policies"))
	if c.before != nil {
		c.before.printChanges(c.Stdout, paths, policies)
	}
	return c.prometheus == nil || printResults(c.Stdout, c.prometheus.Check(ctx, policies))
}

// checkQueries lists the queries that are not PromQL.
func checkQueries(file string, policies []policy.Policy) error {
	var faults []error
	for i := range policies {
		for _, s := range policies[i].Signals() {
			if s.Query == "" {
				continue // a built-in signal
			}
			if err := signals.CheckSyntax(s.Query); err != nil {
				faults = append(faults, fmt.Errorf("%s: policy %s, signal %s: in the query at %s", file, policies[i].Name, s.Name, cli.Plain(err.Error())))
			}
		}
	}
	if len(faults) > 0 {
		faults = append(faults, fmt.Errorf("%s: for a dialect such as MetricsQL, give --prometheus.url to let the server judge, or --no-promql", file))
	}
	return errors.Join(faults...)
}

func printResults(out io.Writer, results []signals.Result) (ok bool) {
	ok = true
	for _, r := range results {
		detail := adaptive.Format(r.Signal, r.Reading.Value)
		if r.Reading.Missing != "" {
			ok, detail = false, strings.TrimPrefix(r.Reading.Missing, r.Outcome+": ")
		}
		fmt.Fprintf(out, "  %s, signal %s: %s: %s\n", r.Policy, r.Signal, r.Outcome, detail)
	}
	return ok
}
