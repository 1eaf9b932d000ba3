package commands

import (
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/flyball/flyball/cmd/controller/internal/loop"
	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/store/etcdstore"
)

func addHistory(app *cli.App) {
	cmd := app.Command("history", "Show overrides, changes to policies and notable decisions, oldest first. Needs only etcd.")
	name := cmd.Arg("policy", "Only this policy's, even if it has been removed.").String()
	limit := cmd.Flag("limit", "How many of the latest to show. 0 means all that are kept.").Default("50").Uint16()
	asJSON := cmd.Flag("json", "Print JSON, in the form of /api/v1/history.").Bool()
	handleWithStore(app, cmd, func(ctx context.Context, env cli.Env, store *etcdstore.Store) error {
		events, err := loop.ReadHistory(ctx, store, *name, int(*limit))
		if err != nil {
			return err
		}
		if *asJSON {
			return cli.PrintJSON(env.Stdout, loop.HistoryPage{Events: events})
		}
		return printHistory(env.Stdout, events)
	})
}

func printHistory(out io.Writer, events []wire.Event) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if len(events) == 0 {
		fmt.Fprintln(w, "There is no history under this --etcd.prefix.")
		return w.Flush()
	}
	fmt.Fprintln(w, "TIME\tPOLICY\tEVENT\tDETAIL")
	for _, e := range events {
		detail := e.Text
		if !e.Expires.IsZero() {
			detail += " Until " + clock(e.Expires) + "."
		}
		if e.Kind == wire.OverrideEvent && e.By != "" {
			detail += " By " + e.By + "."
		}
		if e.Why != "" {
			detail += " Why: " + e.Why
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", clock(e.Time), cli.Plain(e.Policy), cli.Plain(e.Action), cli.Plain(strings.TrimSpace(detail)))
	}
	return w.Flush()
}
