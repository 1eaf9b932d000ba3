package controllercmd

import (
	"context"
	"fmt"
	"maps"
	"os/user"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/internal/strictyaml"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/store/etcdstore"
)

func addPin(app *cli.App) {
	cmd := app.Command("pin", "Hold a policy at a rate for a time. Needs only etcd.")
	name := cmd.Arg("policy", "Name of the policy.").Required().String()
	rate := cmd.Arg("rate", "Such as 500/s or 100/m. It may lie outside the policy's bounds.").Required().String()
	lasts := cmd.Flag("for", "How long the pin lasts, such as 30m or 2d.").Default("1h").String()
	var override policy.Override
	cmd.Flag("why", "The reason, for whoever finds the pin.").PlaceHolder("TEXT").StringVar(&override.Why)
	cmd.Flag("by", "Who is pinning. The default is user@host.").PlaceHolder("NAME").StringVar(&override.By)
	cmd.Action(func(*kingpin.ParseContext) (err error) {
		if override.Pin, err = policy.ParseRate(*rate); err != nil {
			return err
		}
		duration, err := strictyaml.ParseDuration(*lasts)
		if err != nil || duration < time.Second {
			return fmt.Errorf("--for is %q, but must be a duration of at least 1s, such as 30m", *lasts)
		}
		override.Expires = time.Now().Add(duration).UTC().Truncate(time.Millisecond)
		return nil
	})
	handleWithStore(app, cmd, func(ctx context.Context, env cli.Env, store *etcdstore.Store) error {
		if override.By == "" {
			override.By = operator()
		}
		return pin(ctx, env, store, *name, override)
	})
}

func pin(ctx context.Context, env cli.Env, store *etcdstore.Store, name string, override policy.Override) error {
	p, err := publishedPolicy(ctx, store, name)
	if err != nil {
		return err
	}
	if err := store.PutOverride(ctx, name, override); err != nil {
		return err
	}
	fmt.Fprintf(env.Stdout, "Pinned %s at %s until %s.\n", name, override.Pin, clock(override.Expires))
	if lowest, highest := p.Bounds(); p.Adapt != nil && (override.Pin.PerSecond() < lowest || override.Pin.PerSecond() > highest) {
		fmt.Fprintf(env.Stderr, "That is outside the policy's bounds, %s to %s.\n", perSecond(lowest), perSecond(highest))
	}
	if p.Mode == policy.Shadow {
		fmt.Fprintln(env.Stderr, "The policy is in shadow mode, so it still refuses nothing.")
	}
	return nil
}

func addUnpin(app *cli.App) {
	cmd := app.Command("unpin", "End a policy's pin. Needs only etcd.")
	name := cmd.Arg("policy", "Name of the policy.").Required().String()
	handleWithStore(app, cmd, func(ctx context.Context, env cli.Env, store *etcdstore.Store) error {
		// The pin comes first: it may have outlived its policy.
		ended, err := store.Apply(ctx, etcdstore.Change{Policy: *name, Override: policy.Override{By: operator()}, End: true})
		if err != nil {
			return err
		}
		if ended != nil {
			fmt.Fprintf(env.Stdout, "Unpinned %s.\n", *name)
			return nil
		}
		if _, err := publishedPolicy(ctx, store, *name); err != nil {
			return err
		}
		fmt.Fprintf(env.Stdout, "%s was not pinned.\n", *name)
		return nil
	})
}

func publishedPolicy(ctx context.Context, store *etcdstore.Store, name string) (policy.Policy, error) {
	settings, err := store.Settings(ctx)
	if err != nil {
		return policy.Policy{}, err
	}
	if setting, ok := settings[name]; ok {
		return setting.Policy, nil
	}
	const mostListed = 20
	names := slices.Sorted(maps.Keys(settings))
	hint := strictyaml.Suggest(name, names...)
	if len(names) == 0 {
		hint = "no controller has published any under this --etcd.prefix"
	} else if len(names) > mostListed && !strings.HasSuffix(hint, "?") {
		hint = "`controller status` lists them"
	}
	return policy.Policy{}, fmt.Errorf("unknown policy %s: %s", strictyaml.Quote(name), hint)
}

func operator() string {
	if u, err := user.Current(); err == nil {
		return u.Username + "@" + hostname()
	}
	return hostname()
}
