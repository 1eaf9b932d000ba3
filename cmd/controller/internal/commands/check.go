package commands

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/cmd/controller/internal/explain"
	"github.com/flyball/flyball/cmd/internal/routes"
	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/internal/policyset"
	"github.com/flyball/flyball/internal/text"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/signals"
)

// checker checks policy files.
type checker struct {
	cli.Env
	// prometheus, if there is one, judges the queries. Otherwise they are parsed here, if promQL is set.
	prometheus *signals.Prometheus
	promQL     bool
	explain    bool
	before     *baseline
	// valid are the policies of the files that passed.
	valid []policy.Policy
}

func addCheck(app *cli.App) {
	var c checker
	cmd := app.Command("check", "Check policy files and routes files, and say what each policy will do. "+
		"With --prometheus.url, also run each signal's query. With --diff, show what they would change instead.")
	files := cmd.Arg("file", "Policy files or folders of them, each checked on its own, and routes files.").Required().Strings()
	together := cmd.Flag("together", "Check them as one set, as a repeated --config.file loads them.").Bool()
	cmd.Flag("promql", "Without --prometheus.url, require every query to be PromQL. Give --no-promql for a dialect such as MetricsQL.").
		Default("true").BoolVar(&c.promQL)
	cmd.Flag("explain", "Say what each policy will do.").Default("true").BoolVar(&c.explain)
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
		return c.checkAll(ctx, *files, *together)
	})
}

func (c *checker) checkAll(ctx context.Context, files []string, together bool) error {
	var policyFiles, routesFiles []string
	for _, file := range files {
		if routes.IsFile(file) {
			routesFiles = append(routesFiles, file)
		} else {
			policyFiles = append(policyFiles, file)
		}
	}
	sets := slices.Collect(slices.Chunk(policyFiles, 1))
	if together && len(sets) > 0 {
		sets = [][]string{policyFiles}
	}
	failed := 0
	for _, paths := range sets {
		if !c.check(ctx, paths) {
			failed++
		}
	}
	if failed > 0 {
		policyFiles = nil // a name may be in a file that failed
	}
	for _, file := range routesFiles {
		if !c.checkRoutes(file, policyFiles) {
			failed++
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %s failed the check", failed, text.Count(len(sets)+len(routesFiles), "file", "files"))
	}
	return nil
}

func (c *checker) checkRoutes(file string, policyFiles []string) (ok bool) {
	var known *routes.Known
	caveat := "; give valid policy files too, to check the names of their policies"
	if len(policyFiles) > 0 {
		known, caveat = routes.NewKnown(strings.Join(policyFiles, ", "), c.valid), ""
	}
	list, err := routes.Load(file, known)
	if err != nil {
		fmt.Fprintln(c.Stderr, err)
		return false
	}
	fmt.Fprintf(c.Stdout, "%s: valid, %s%s\n", file, text.Count(len(list), "route", "routes"), caveat)
	c.noteCostlyRoutes(list)
	return true
}

// noteCostlyRoutes is no failure, since a route may be meant only for the larger plans.
func (c *checker) noteCostlyRoutes(list []routes.Route) {
	most := map[string]float64{}
	for _, p := range c.valid {
		start := wire.Start(p)
		if rule := start.Params(1).Rule; !rule.Unlimited {
			most[p.Name] = rule.MaxCost
		}
	}
	for i, route := range list {
		for _, name := range route.Policies {
			if limit, ok := most[name]; ok && route.Cost > limit {
				fmt.Fprintf(c.Stdout, "  routes[%d] costs %s, and %s admits at most %s at once. It is always refused, but for keys with a larger limit.\n",
					i, text.Number(route.Cost), name, text.Number(limit))
			}
		}
	}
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
	c.valid = append(c.valid, policies...)
	if c.before != nil {
		c.before.printChanges(c.Stdout, paths, policies)
	} else if c.explain {
		for i := range policies {
			fmt.Fprintf(c.Stdout, "  %s\n    %s\n", policies[i].Name, strings.Join(explain.Policy(&policies[i]), "\n    "))
		}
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
