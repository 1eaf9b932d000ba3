package commands

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/signals"
)

func addCheck(app *cli.App) {
	cmd := app.Command("check", "Check policy files. With --prometheus.url, also run each signal's query. With --diff, show what they would change.")
	files := cmd.Arg("file", "Policy files, each checked on its own.").Required().Strings()
	config := addPrometheusFlags(cmd)
	diff := addDiffFlags(cmd)
	app.Handle(cmd, func(ctx context.Context, env cli.Env) error {
		err := checkPrometheusFlags(config)
		if err != nil {
			return err
		}
		var prometheus *signals.Prometheus
		if config.URL != "" {
			if prometheus, err = signals.NewPrometheus(*config); err != nil {
				return err
			}
			defer prometheus.Close()
		}
		before, err := diff.load(ctx, env.Log)
		if err != nil {
			return err
		}
		failed := 0
		for _, file := range *files {
			if !checkFile(ctx, env, file, prometheus, before) {
				failed++
			}
		}
		if failed > 0 {
			return fmt.Errorf("%d of %s failed the check", failed, count(len(*files), "file", "files"))
		}
		return nil
	})
}

func checkFile(ctx context.Context, env cli.Env, file string, prometheus *signals.Prometheus, before *baseline) (ok bool) {
	policies, err := policy.LoadFile(file)
	if err != nil {
		fmt.Fprintln(env.Stderr, err)
		return false
	}
	fmt.Fprintf(env.Stdout, "%s: valid, %s\n", file, count(len(policies), "policy", "policies"))
	if before != nil {
		before.printChanges(env.Stdout, policies)
	}
	return prometheus == nil || printResults(env.Stdout, prometheus.Check(ctx, policies))
}

func printResults(out io.Writer, results []signals.Result) (ok bool) {
	ok = true
	for _, r := range results {
		detail := adaptive.Format(r.Signal, r.Reading.Value)
		if r.Outcome != signals.OK {
			ok, detail = false, strings.TrimPrefix(r.Reading.Missing, string(r.Outcome)+": ")
		}
		fmt.Fprintf(out, "  %s, signal %s: %s: %s\n", r.Policy, r.Signal, r.Outcome, detail)
	}
	return ok
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
