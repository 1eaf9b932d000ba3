package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os/user"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/flyball/flyball/cmd/controller/internal/loop"
	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/internal/strictyaml"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/store/etcdstore"
)

// overrideCommand is pin, unpin, shadow or unshadow.
type overrideCommand struct {
	change etcdstore.Change
	all    bool
	file   string
	rate   string
	lasts  string
	wait   time.Duration
	etcd   *storeFlags
}

func addOverrides(app *cli.App) {
	for _, c := range []struct {
		name, help  string
		shadow, end bool
	}{
		{"shadow", "Stop a policy, or all of them, from refusing anything for a time: the kill switch.", true, false},
		{"unshadow", "End a shadow.", true, true},
		{"pin", "Hold a policy at a rate for a time.", false, false},
		{"unpin", "End a policy's pin.", false, true},
	} {
		o := &overrideCommand{change: etcdstore.Change{Override: wire.Override{Shadow: c.shadow}, End: c.end}}
		cmd := app.Command(c.name, c.help+" Needs only etcd.")
		o.addFlags(cmd)
		app.Handle(cmd, o.run)
	}
}

func (o *overrideCommand) addFlags(cmd *kingpin.CmdClause) {
	override := &o.change.Override
	name := cmd.Arg("policy", "Name of the policy.")
	name.StringVar(&o.change.Policy)
	if override.Shadow {
		cmd.Flag("all", "The shadow that covers every policy, including any added while it lasts.").BoolVar(&o.all)
		cmd.Flag("file", "Each policy that is now in this file, or in the files of this folder.").PlaceHolder("NAME").StringVar(&o.file)
	} else {
		name.Required()
	}
	if !override.Shadow && !o.change.End {
		cmd.Arg("rate", "Such as 500/s or 100/m. It may lie outside the policy's bounds.").Required().StringVar(&o.rate)
	}
	if !o.change.End {
		cmd.Flag("for", "How long it lasts, such as 30m or 2d.").Default("1h").StringVar(&o.lasts)
	}
	cmd.Flag("why", "The reason, for status and the history.").PlaceHolder("TEXT").StringVar(&override.Why)
	cmd.Flag("by", "Who is doing this. The default is user@host.").PlaceHolder("NAME").StringVar(&override.By)
	cmd.Flag("wait", "How long to wait for every agent to apply it.").Default("3s").DurationVar(&o.wait)
	o.etcd = addStoreFlags(cmd)
}

// complete fills in the change from the flags.
func (o *overrideCommand) complete() (err error) {
	override := &o.change.Override
	if o.all == (o.change.Policy+o.file != "") || o.change.Policy != "" && o.file != "" || o.change.Policy == wire.All {
		return cli.Usagef("name one policy or, for a shadow, give --all or --file")
	}
	o.change.Policy, override.By = cmp.Or(o.change.Policy, wire.All), cmp.Or(override.By, operator())
	if o.change.End {
		return nil
	}
	if !override.Shadow {
		override.Pin, err = policy.ParseRate(o.rate)
		if err != nil {
			return cli.Usagef("%w", err)
		}
	}
	duration, err := strictyaml.ParseDuration(o.lasts)
	if err != nil || duration < time.Second {
		return cli.Usagef("--for is %q, but must be a duration of at least 1s, such as 30m", o.lasts)
	}
	override.Expires = time.Now().Add(duration).UTC().Truncate(time.Millisecond)
	return nil
}

func (o *overrideCommand) run(ctx context.Context, env cli.Env) error {
	if err := o.complete(); err != nil {
		return err
	}
	store, err := o.etcd.open(env.Log)
	if err != nil {
		return err
	}
	defer store.Close()
	changed, err := o.applyToEach(ctx, env, store)
	if err != nil || !changed {
		return err
	}
	agents, err := loop.AwaitAgents(ctx, store, o.wait)
	if err != nil {
		return fmt.Errorf("the change is stored, but whether agents applied it is unknown: %w", err)
	}
	fmt.Fprintln(env.Stdout, applied(agents, "it"))
	return nil
}

func (o *overrideCommand) apply(ctx context.Context, env cli.Env, store *etcdstore.Store) (changed bool, err error) {
	var p policy.Policy
	var unknown error
	if o.all {
		unknown = checkPrefix(ctx, store)
	} else {
		p, unknown = loop.ReadPolicy(ctx, store, o.change.Policy)
	}
	if unknown != nil && !o.change.End { // an override can outlive its policy
		return false, unknown
	}
	previous, err := store.Apply(ctx, o.change)
	changed = previous != nil || !o.change.End
	if err != nil || !changed && unknown != nil {
		return false, cmp.Or(err, unknown)
	}
	fmt.Fprintln(env.Stdout, o.outcome(changed))
	if previous != nil && !o.change.End {
		fmt.Fprintln(env.Stderr, "This replaced:", cli.Plain(describeOverride(*previous, time.Now())))
	}
	o.warn(ctx, env, store, &p)
	return changed, nil
}

// checkPrefix keeps a command that names no policy from seeming to work where nothing would heed it.
func checkPrefix(ctx context.Context, store *etcdstore.Store) error {
	err := store.CheckInUse(ctx)
	if errors.Is(err, etcdstore.ErrUnused) {
		return fmt.Errorf("%w; check --etcd.prefix and --etcd.endpoints", err)
	}
	return err
}

func (o *overrideCommand) outcome(changed bool) string {
	name, override := o.change.Policy, o.change.Override
	switch {
	case o.all && !o.change.End:
		return fmt.Sprintf("Every policy is in shadow until %s. To end that: controller unshadow --all", clock(override.Expires))
	case o.all && changed:
		return "Ended the shadow over every policy."
	case o.all:
		return "There was no shadow over every policy."
	case override.Shadow && !o.change.End:
		return fmt.Sprintf("%s is in shadow until %s. To end that: controller unshadow %[1]s", name, clock(override.Expires))
	case override.Shadow && changed:
		return fmt.Sprintf("Ended the shadow of %s.", name)
	case override.Shadow:
		return name + " had no shadow of its own."
	case !o.change.End:
		return fmt.Sprintf("Pinned %s at %s until %s.", name, override.Pin, clock(override.Expires))
	case changed:
		return fmt.Sprintf("Unpinned %s.", name)
	}
	return name + " was not pinned."
}

// warn tells of whatever may keep the command from doing what the operator expects.
func (o *overrideCommand) warn(ctx context.Context, env cli.Env, store *etcdstore.Store, p *policy.Policy) {
	if pin := o.change.Override.Pin; !pin.IsZero() && p.Adapt != nil && !p.Allows(pin) {
		fmt.Fprintf(env.Stderr, "That is outside the policy's bounds, %s.\n", p.DescribeBounds())
	}
	if o.change.Override.Shadow && !o.change.End {
		return
	}
	if p.Mode == policy.Shadow {
		fmt.Fprintln(env.Stderr, "The policy's own mode is shadow, so it still refuses nothing.")
	}
	snapshot, err := store.Snapshot(ctx)
	if err != nil {
		return // this is only advice
	}
	overrides, now := snapshot.Overrides, time.Now()
	if overrides.Active(wire.ShadowSlot(wire.All), now) != nil {
		fmt.Fprintln(env.Stderr, "Every policy is still in shadow, and refuses nothing. To end that: controller unshadow --all")
	}
	for _, slot := range slices.Sorted(maps.Keys(overrides)) {
		name, isShadow := strings.CutSuffix(slot, wire.ShadowSlot(""))
		if isShadow && overrides[slot].Active(now) && name != wire.All && (o.all || name == o.change.Policy) {
			fmt.Fprintf(env.Stderr, "%s is still in shadow, and refuses nothing. To end that: controller unshadow %[1]s\n", cli.Plain(name))
		}
	}
}

func operator() string {
	if u, err := user.Current(); err == nil {
		return u.Username + "@" + hostname()
	}
	return hostname()
}
