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
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/store/etcdstore"
	"github.com/flyball/flyball/store/redisstore"
)

// quotaAction acts on one allowance.
type quotaAction func(ctx context.Context, store *redisstore.Store, policy string, key *string, env cli.Env) error

func addQuota(app *cli.App, f *flags) {
	quota := app.Command("quota", "Look at or reset an allowance in Redis. Needs --redis.url.")
	f.redis.handle(app, quota.Command("inspect", "Show what is left of an allowance."), inspectQuota)
	reset, cmd := &quotaReset{etcd: f.etcd}, quota.Command("reset", "Make an allowance whole again. With --etcd.endpoints, that goes into the history.")
	cli.Remarks(cmd, &reset.by, &reset.why)
	f.redis.handle(app, cmd, reset.run)
}

// hashOf takes nil for the allowance of a policy with no key.
func hashOf(key *string) ledger.KeyHash {
	if key == nil {
		return ledger.KeyHash{}
	}
	return ledger.HashKey(*key)
}

func (f *redisFlags) handle(app *cli.App, cmd *kingpin.CmdClause, action quotaAction) {
	name := cmd.Arg("policy", "Name of the policy.").Required().String()
	var key, text *string
	text = cmd.Arg("key", "The key, if the policy has them. For an IPv6 client, its /64 network.").
		Action(func(*kingpin.ParseContext) error { key = text; return nil }).String()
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
		return action(ctx, store, *name, key, env)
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

func inspectQuota(ctx context.Context, store *redisstore.Store, policy string, key *string, env cli.Env) error {
	records, err := store.Inspect(ctx, policy, hashOf(key))
	if err != nil {
		return err
	}
	if len(records) == 0 {
		return explainNoRecord(ctx, store, policy, env.Stdout)
	}
	table := tabwriter.NewWriter(env.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ALGORITHM\tREMAINING\tCAPACITY\tWHOLE IN\tREDIS KEY")
	for _, r := range records {
		fmt.Fprintf(table, "%s\t%d\t%d\t%v\t%s\n", r.Rule.Algorithm, int64(r.Remaining), int64(r.Rule.Capacity()), r.Reset.Round(time.Second), r.Name)
	}
	return table.Flush()
}

// quotaReset is the command that makes an allowance whole.
type quotaReset struct {
	etcd    *etcdstore.Config
	by, why string
}

func (r *quotaReset) run(ctx context.Context, store *redisstore.Store, policy string, key *string, env cli.Env) error {
	found, err := store.Reset(ctx, policy, hashOf(key))
	if err != nil {
		return err
	}
	if !found {
		return explainNoRecord(ctx, store, policy, env.Stdout)
	}
	fmt.Fprintln(env.Stdout, "The allowance is whole again. Agents notice within a second.")
	if len(r.etcd.Endpoints) == 0 {
		fmt.Fprintln(env.Stderr, "That is not in the history, which needs --etcd.endpoints.")
		return nil
	}
	event := wire.Event{Time: time.Now(), Kind: wire.OverrideEvent, Policy: policy, Action: "reset", Text: "Reset the quota.", By: r.by, Why: r.why}
	if key != nil {
		event.Text = "Reset the quota of " + wire.MaskKey(*key) + "."
	}
	if err := r.record(ctx, event, env.Log); err != nil {
		return fmt.Errorf("the reset is done, but is not in the history: %w", err)
	}
	return nil
}

func (r *quotaReset) record(ctx context.Context, event wire.Event, log *slog.Logger) error {
	r.etcd.Logger = log
	history, err := etcdstore.New(*r.etcd)
	if err != nil {
		return err
	}
	defer history.Close()
	if err := history.CheckInUse(ctx); err != nil {
		return err
	}
	return history.Note(ctx, event)
}
