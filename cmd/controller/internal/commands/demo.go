package commands

import (
	"context"
	"log/slog"

	"github.com/flyball/flyball/cmd/controller/internal/demo"
	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/internal/cli/webserver"
)

func addDemo(app *cli.App) {
	cmd := app.Command("demo", "Overload a small service and watch it be rescued. Needs nothing else installed.")
	web := webserver.AddFlags(cmd, defaultWebAddress)
	rounds := cmd.Flag("rounds", "How many times to play the scenario, which takes about a minute. 0 means until Ctrl-C.").Default("0").Uint()
	app.Handle(cmd, func(ctx context.Context, env cli.Env) error {
		log := env.Log
		if !log.Enabled(ctx, slog.LevelDebug) {
			log = slog.New(errorsOnly{log.Handler()}) // the table says the rest
		}
		return demo.Run(ctx, demo.Config{Scenario: demo.Scenario(), Rounds: int(*rounds), Web: *web, Out: env.Stdout, Log: log})
	})
}

type errorsOnly struct{ slog.Handler }

func (errorsOnly) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelError }

func (h errorsOnly) WithAttrs(attrs []slog.Attr) slog.Handler {
	return errorsOnly{h.Handler.WithAttrs(attrs)}
}
