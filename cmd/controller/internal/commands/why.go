package commands

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/flyball/flyball/cmd/controller/internal/loop"
	"github.com/flyball/flyball/cmd/controller/internal/why"
	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/internal/text"
)

func addWhy(app *cli.App) {
	cmd := app.Command("why", "Say why one client is refused, what it has left and when that resets. Needs only etcd.")
	args := cmd.Arg("[policy] key", "A policy, or else all that have counted or refused the key; and the key. "+keyHelp).Required().Strings()
	var q why.Query
	cmd.Flag("plan", "The key's plan. The default is the one on which it was last charged.").PlaceHolder("NAME").StringVar(&q.Plan)
	cmd.Flag("wait", "How long to wait for every agent to answer.").Default("3s").DurationVar(&q.Wait)
	asJSON := cmd.Flag("json", "Print JSON.").Bool()
	etcd := addStoreFlags(cmd)
	app.Handle(cmd, func(ctx context.Context, env cli.Env) (err error) {
		if len(*args) > 2 {
			return cli.Usagef("give a key, or a policy and a key; quote a key that has spaces")
		}
		if len(*args) == 2 {
			q.Policy = (*args)[0]
		}
		q.Key, err = readKey((*args)[len(*args)-1])
		if err != nil {
			return err
		}
		store, err := etcd.open(env.Log)
		if err != nil {
			return err
		}
		defer store.Close()
		etcd.timeout += q.Wait
		return etcd.within(ctx, func(ctx context.Context) error {
			if q.Policy == "" {
				if _, err := loop.ReadPolicy(ctx, store, q.Key); err == nil {
					fmt.Fprintln(env.Stderr, "That is taken as a key, although a policy has the same name. For the policy: controller why POLICY KEY")
				}
			}
			report, err := why.Ask(ctx, store, q)
			switch {
			case err != nil:
				return err
			case *asJSON:
				return cli.PrintJSON(env.Stdout, report)
			}
			printReport(env.Stdout, report, time.Now())
			return nil
		})
	})
}

func printReport(out io.Writer, report why.Report, now time.Time) {
	for _, s := range report.Policies {
		title, state := s.Policy, "not refused"
		if s.Key != "" {
			title += ", " + s.Key
		}
		if s.Lately {
			state = "refused in the last minute (" + s.Reason + ")"
		} else if s.Reason != "" {
			state = "REFUSED (" + s.Reason + ")"
		}
		fmt.Fprintf(out, "%s: %s\n", cli.Plain(title), state)
		for _, o := range s.Overrides {
			s.Text = append(s.Text, describeOverride(o, now))
		}
		for _, line := range s.Text {
			fmt.Fprintf(out, "  %s\n", cli.Plain(line))
		}
	}
	if len(report.Policies) == 0 {
		fmt.Fprintln(out, "No policy has a rule, a count or a recent refusal for that key.")
	}
	fmt.Fprintf(out, "%d of %s answered.\n", report.Answered, text.Count(report.Agents, "agent", "agents"))
	for _, note := range report.Notes {
		fmt.Fprintln(out, cli.Plain(note))
	}
}
