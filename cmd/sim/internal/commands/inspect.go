package commands

import (
	"context"

	"github.com/flyball/flyball/cmd/internal/report"
	"github.com/flyball/flyball/internal/cli"
)

func addInspect(app *cli.App) {
	cmd := app.Command("inspect", "Describe a trace, and say how it was read.")
	input := addTraceArg(cmd)
	asJSON := cmd.Flag("json", "Write JSON.").Bool()
	app.Handle(cmd, func(ctx context.Context, env cli.Env) error {
		t, err := input.open(ctx)
		if err != nil {
			return err
		}
		defer t.Close()
		if *asJSON {
			return cli.PrintJSON(env.Stdout, t.Summary)
		}
		return report.WriteRows(env.Stdout, report.DescribeTrace(&t.Summary))
	})
}
