package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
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

// overrideCommand is pin, shadow, block or shed, or the command that ends one.
type overrideCommand struct {
	change etcdstore.Change
	all    bool
	file   string
	key    string
	hasKey bool
	rate   string
	lasts  string
	wait   time.Duration
	etcd   *storeFlags
}

func addOverrides(app *cli.App) {
	for _, c := range []struct {
		kind       wire.Override
		begin, end string
	}{
		{wire.Override{Shadow: true}, "Stop a policy, or all of them, from refusing anything for a time: the kill switch.", "End a shadow."},
		{wire.Override{}, "Hold a policy, or one of its keys, at a rate for a time.", "End the pin of a policy or a key."},
		{wire.Override{Block: true}, "Refuse every request with one key for a time.", "End a key's block."},
		{wire.Override{ShedBelow: "normal"}, "Refuse a policy's less important requests for a time.", "End a policy's shedding."},
	} {
		addOverride(app, c.kind.Command(), c.begin, etcdstore.Change{Override: c.kind})
		addOverride(app, "un"+c.kind.Command(), c.end, etcdstore.Change{Override: c.kind, End: true})
	}
}

func addOverride(app *cli.App, name, help string, change etcdstore.Change) {
	o := &overrideCommand{change: change}
	cmd := app.Command(name, help+" Needs only etcd.")
	o.addSubject(cmd)
	if !change.End {
		cmd.Flag("for", "How long it lasts, such as 30m or 2d.").Default("1h").StringVar(&o.lasts)
	}
	cli.Remarks(cmd, &o.change.Override.By, &o.change.Override.Why)
	cmd.Flag("wait", "How long to wait for every agent to apply it.").Default("3s").DurationVar(&o.wait)
	o.etcd = addStoreFlags(cmd)
	app.Handle(cmd, o.run)
}

// addSubject defines the arguments and flags that differ between the commands.
func (o *overrideCommand) addSubject(cmd *kingpin.CmdClause) {
	override, begins := &o.change.Override, !o.change.End
	name := cmd.Arg("policy", "Name of the policy.")
	name.StringVar(&o.change.Policy)
	if override.Shadow {
		cmd.Flag("all", "The shadow that covers every policy, including any added while it lasts.").BoolVar(&o.all)
		cmd.Flag("file", "Each policy that is now in this file, or in the files of this folder.").PlaceHolder("NAME").StringVar(&o.file)
		return
	}
	name.Required()
	switch override.Command() {
	case "block":
		o.hasKey = true
		cmd.Arg("key", "The key. "+keyHelp).Required().StringVar(&o.key)
	case "pin":
		cmd.Flag("key", "Only this key. "+keyHelp).PlaceHolder("KEY").IsSetByUser(&o.hasKey).StringVar(&o.key)
		if begins {
			cmd.Arg("rate", "Such as 500/s or 100/m. It may lie outside the policy's bounds.").Required().StringVar(&o.rate)
		}
	case "shed":
		if begins {
			cmd.Flag("below", "The lowest priority that is not shed: normal, high or critical.").
				Default("normal").EnumVar(&override.ShedBelow, "normal", "high", "critical")
		}
	}
}

// complete fills in the change from the flags.
func (o *overrideCommand) complete() (err error) {
	override := &o.change.Override
	if o.all == (o.change.Policy+o.file != "") || o.change.Policy != "" && o.file != "" || o.change.Policy == wire.All {
		return cli.Usagef("name one policy or, for a shadow, give --all or --file")
	}
	o.change.Policy = cmp.Or(o.change.Policy, wire.All)
	if o.hasKey {
		o.key, err = readKey(o.key)
	}
	if err != nil || o.change.End {
		return err
	}
	if override.Command() == "pin" {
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
	if o.hasKey {
		if err := o.nameKey(ctx, store, &p); err != nil {
			return false, cmp.Or(unknown, err)
		}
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

// nameKey confines the change to the key. An override can also be ended by its mask, which is all
// that status shows, and all that is left once its policy has lost its key.
func (o *overrideCommand) nameKey(ctx context.Context, store *etcdstore.Store, p *policy.Policy) error {
	override := &o.change.Override
	if o.change.End {
		snapshot, err := store.Snapshot(ctx)
		if err != nil {
			return err
		}
		alike := slices.DeleteFunc(snapshot.Overrides.Partial(time.Now())[o.change.Policy], func(other *wire.Override) bool {
			return other.Mask != o.key || other.Block != override.Block
		})
		if len(alike) > 1 {
			return fmt.Errorf("%d keys look like that when masked; give the key itself", len(alike))
		}
		if len(alike) == 1 {
			override.KeyID, override.Mask = alike[0].KeyID, alike[0].Mask
			return nil
		}
	}
	key, err := wire.SpellKey(p, o.key)
	switch pin := override.Pin; {
	case err != nil:
		return err
	case !o.change.End && wire.IsMask(key):
		return errors.New("that is a masked key, which no request has; give the key itself")
	case !pin.IsZero() && !p.Rate.IsZero() && p.AlgorithmInForce().Windowed() && pin.Period != p.Rate.Period:
		// Spread over a month's window, 10/s would lift a quota that was meant to be tightened.
		return fmt.Errorf("%s counts each key in the windows of %s, so give the pin for that period", p.Name, p.Rate)
	}
	override.SetKey(o.change.Policy, key)
	return nil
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
	case override.Partial() && !o.change.End:
		return fmt.Sprintf("%s: %s until %s.", name, override.Describe(), clock(override.Expires))
	case override.ForKey() && changed:
		return fmt.Sprintf("%s: Ended the %s of %s.", name, override.Command(), override.Mask)
	case override.ForKey():
		return fmt.Sprintf("%s: %s had no %s.", name, override.Mask, override.Command())
	case override.Partial() && changed:
		return name + ": Stopped shedding."
	case override.Partial():
		return name + " was not shedding."
	case !o.change.End:
		return fmt.Sprintf("Pinned %s at %s until %s.", name, override.Pin, clock(override.Expires))
	case changed:
		return fmt.Sprintf("Unpinned %s.", name)
	}
	return name + " was not pinned."
}

// warn tells of whatever may keep the command from doing what the operator expects.
func (o *overrideCommand) warn(ctx context.Context, env cli.Env, store *etcdstore.Store, p *policy.Policy) {
	if pin := o.change.Override.Pin; !pin.IsZero() && !o.hasKey && p.Adapt != nil && !p.Allows(pin) {
		fmt.Fprintf(env.Stderr, "That is outside the policy's bounds, %s.\n", p.DescribeBounds())
	}
	if !o.change.Override.Pin.IsZero() && !o.hasKey && len(p.Plans) > 0 {
		fmt.Fprintln(env.Stderr, "Plans that have a rate of their own keep it.")
	}
	if o.change.Override.Shadow && !o.change.End {
		return
	}
	if below := o.change.Override.ShedBelow; below != "" && !o.change.End && p.Priority.IsZero() {
		fmt.Fprintln(env.Stderr, "The policy has no priority source, so each request is normal unless its route or its caller says otherwise.")
	}
	if p.Mode == policy.Shadow {
		fmt.Fprintln(env.Stderr, "The policy's own mode is shadow, so it still refuses nothing.")
	}
	snapshot, err := store.Snapshot(ctx)
	if err != nil {
		return // this is only advice
	}
	overrides, now := snapshot.Overrides, time.Now()
	if block := (wire.Override{Block: true, KeyID: o.change.Override.KeyID}); o.hasKey && !o.change.Override.Block && overrides.Active(block.Slot(p.Name), now) != nil {
		fmt.Fprintln(env.Stderr, "The key is still blocked. To end that: controller unblock")
	}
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
