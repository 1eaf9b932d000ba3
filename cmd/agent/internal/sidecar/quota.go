package sidecar

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"text/tabwriter"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/store/redisstore"
)

// quotaAction acts on one allowance.
type quotaAction func(ctx context.Context, store *redisstore.Store, policy string, key ledger.KeyHash, out io.Writer) error

func addQuota(app *cli.App, f *redisFlags) {
	quota := app.Command("quota", "Look at or reset an allowance in Redis. Needs --redis.url.")
	f.handle(app, quota.Command("inspect", "Show what is left of an allowance."), inspectQuota)
	f.handle(app, quota.Command("reset", "Make an allowance whole again."), resetQuota)
}

func (f *redisFlags) handle(app *cli.App, cmd *kingpin.CmdClause, action quotaAction) {
	name := cmd.Arg("policy", "Name of the policy.").Required().String()
	var key ledger.KeyHash
	var text *string
	text = cmd.Arg("key", "The key, if the policy has them. For an IPv6 client, its /64 network.").
		Action(func(*kingpin.ParseContext) error { key = ledger.HashKey(*text); return nil }).String()
	app.Handle(cmd, func(ctx context.Context, env cli.Env) error {
		if f.URL == "" {
			return cli.Usagef("give --redis.url")
		}
		cfg, err := f.config(slog.New(slog.DiscardHandler)) // the action reports any failure
		if err != nil {
			return err
		}
		store, err := redisstore.New(ctx, cfg)
		if err != nil {
			return cli.Usagef("%v", err)
		}
		defer store.Close()
		return action(ctx, store, *name, key, env.Stdout)
	})
}

// explainNoRecord tells an unused allowance from a policy that Redis has never heard of, which is an error.
func explainNoRecord(ctx context.Context, store *redisstore.Store, policy string, out io.Writer) error {
	inUse, err := store.InUse(ctx, policy)
	if err != nil {
		return err
	}
	if !inUse {
		return fmt.Errorf("no running agent has used a policy %q with this Redis: check its name, --redis.url and --redis.prefix", policy)
	}
	_, err = fmt.Fprintln(out, "Redis has no record: the allowance is whole, or the key is misspelt.")
	return err
}

func inspectQuota(ctx context.Context, store *redisstore.Store, policy string, key ledger.KeyHash, out io.Writer) error {
	records, err := store.Inspect(ctx, policy, key)
	if err != nil {
		return err
	}
	if len(records) == 0 {
		return explainNoRecord(ctx, store, policy, out)
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ALGORITHM\tREMAINING\tCAPACITY\tWHOLE IN\tREDIS KEY")
	for _, r := range records {
		fmt.Fprintf(table, "%s\t%d\t%d\t%v\t%s\n", r.Rule.Algorithm, int64(r.Remaining), int64(r.Rule.Capacity()), r.Reset.Round(time.Second), r.Name)
	}
	return table.Flush()
}

func resetQuota(ctx context.Context, store *redisstore.Store, policy string, key ledger.KeyHash, out io.Writer) error {
	found, err := store.Reset(ctx, policy, key)
	if err != nil {
		return err
	}
	if !found {
		return explainNoRecord(ctx, store, policy, out)
	}
	_, err = fmt.Fprintln(out, "The allowance is whole again. Agents notice within a second.")
	return err
}
