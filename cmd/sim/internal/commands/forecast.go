package commands

import (
	"context"
	"fmt"
	"time"

	"github.com/flyball/flyball/cmd/internal/report"
	"github.com/flyball/flyball/cmd/sim/internal/autoscale"
	"github.com/flyball/flyball/cmd/sim/internal/backtest"
	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/internal/text"
	"github.com/flyball/flyball/policy"
)

func addForecast(app *cli.App) {
	cmd := app.Command("forecast", "Back-test the 30-minute forecast on a trace of more than a day.")
	input := addTraceArg(cmd)
	asJSON := cmd.Flag("json", "Write JSON.").Bool()
	app.Handle(cmd, func(ctx context.Context, env cli.Env) error {
		t, err := input.open(ctx)
		if err != nil {
			return err
		}
		defer t.Close()
		s, err := backtest.Run(t)
		if err != nil {
			return fmt.Errorf("%s: %w", t.Summary.Name, err)
		}
		if *asJSON {
			return cli.PrintJSON(env.Stdout, s)
		}
		seconds := func(n float64) policy.Duration { return policy.Duration(n * float64(time.Second)) }
		row := func(name string, mae float64) []string {
			return []string{name, fmt.Sprintf("%.2f", mae), percent(mae, s.Mean)}
		}
		fmt.Fprintf(env.Stdout, "%d forecasts, %v ahead, of requests in %v. The first %v is not scored.\n\n",
			s.Points, seconds(s.HorizonSeconds), seconds(s.StepSeconds), seconds(s.WarmUpSeconds))
		return report.WriteRows(env.Stdout, [][]string{
			{"Forecast", "Mean absolute error", "Of the mean load"},
			row("flyball", s.MAE), row("latest value", s.NaiveMAE), row("same time a "+s.Season+" ago", s.SeasonalNaiveMAE),
		})
	})
}

func addAutoscale(app *cli.App) {
	cmd := app.Command("autoscale", "Compare scaling on CPU with scaling on the recommended replica count.")
	input, o := addTraceFlags(cmd), autoscale.Options{For: 24 * time.Hour}
	cmd.Arg("file", "A trace, or - for standard input. Leave it out for a made-up shop.").StringVar(&input.path)
	cmd.Flag("for", "How much of the end of the load to run; the rest is the forecast's history.").PlaceHolder("24h").SetValue((*span)(&o.For))
	cmd.Flag("start-up", "How long a replica takes to start.").Default("2m").SetValue((*span)(&o.StartUp))
	cpu := cmd.Flag("cpu", "The target when scaling on CPU, in percent.").Default("70").Float64()
	cmd.Flag("peak", "Scale the load so that its peak would keep this many replicas fully busy.").Default("20").IntVar(&o.Peak)
	cmd.Flag("seed", "Seed of the random numbers.").Default("1").Uint64Var(&o.Seed)
	asJSON := cmd.Flag("json", "Write JSON.").Bool()
	app.Handle(cmd, func(ctx context.Context, env cli.Env) error {
		o.CPU = *cpu / 100
		if !(o.CPU >= 0.1 && o.CPU <= 1) || o.Peak < 1 || o.Peak > 1000 {
			return cli.Usagef("--cpu must be from 10 to 100, and --peak from 1 to 1000")
		}
		load, err := loadToScale(ctx, input, o.Seed)
		if err != nil {
			return err
		}
		c, err := autoscale.Compare(ctx, load, o)
		if err != nil {
			return err
		}
		if *asJSON {
			return cli.PrintJSON(env.Stdout, c)
		}
		row := func(name string, r autoscale.Outcome) []string {
			return []string{name, fmt.Sprint(r.Refused), percent(float64(r.Refused), float64(r.Offered)), fmt.Sprintf("%.1f", r.ReplicaHours)}
		}
		return report.WriteRows(env.Stdout, [][]string{
			{"Scaling on", "Refused", "Of those offered", "Replica-hours"},
			row(fmt.Sprintf("CPU at %g%%", *cpu), c.CPU), row("the recommendation", c.Recommendation),
		})
	})
}

func loadToScale(ctx context.Context, input *traceFlags, seed uint64) (autoscale.Load, error) {
	if input.path == "" && input.query == "" {
		return autoscale.Shop(seed), nil
	}
	t, err := input.open(ctx)
	if err != nil {
		return autoscale.Load{}, err
	}
	defer t.Close()
	return autoscale.FromTrace(t)
}

func percent(part, whole float64) string {
	if whole == 0 {
		return "-"
	}
	return text.FixedPercent(part/whole, 2)
}
