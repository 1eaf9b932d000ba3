package commands

import (
	"context"
	"log/slog"

	"github.com/flyball/flyball/cmd/controller/internal/demo"
	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/internal/cli/webserver"
	"github.com/flyball/flyball/internal/loadgen"
)

func addDemo(app *cli.App) {
	cmd := app.Command("demo", "Overload a small service and watch it be rescued. Needs nothing else installed.")
	web := webserver.AddFlags(cmd, defaultWebAddress)
	rounds := cmd.Flag("rounds", "How many times to play the scenario, which takes about a minute. 0 means until Ctrl-C.").Default("0").Uint()
	app.Handle(cmd, func(ctx context.Context, env cli.Env) error {
		if !env.Log.Enabled(ctx, slog.LevelDebug) {
			_ = env.LogLevel.Set("error") // the table says the rest; Set fails only for an unknown name
		}
		return demo.Run(ctx, demo.Config{Scenario: loadgen.Rescue(), Rounds: int(*rounds), Web: *web, Out: env.Stdout, Log: env.Log})
	})
}
