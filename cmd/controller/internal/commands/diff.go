package commands

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/flyball/flyball/cmd/controller/internal/loop"
	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/store/etcdstore"
)

// diffFlags say what `check` compares files with.
type diffFlags struct {
	withEtcd bool
	file     string
	etcd     *storeFlags
}

// baseline is the policies that a file would replace.
type baseline struct {
	name     string
	settings map[string]*wire.Setting
}

func addDiffFlags(cmd cli.Flagger) *diffFlags {
	d := new(diffFlags)
	cmd.Flag("diff", "Show what each file would change in etcd. --etcd.endpoints implies it.").BoolVar(&d.withEtcd)
	cmd.Flag("diff.file", "Show how each file differs from this one.").PlaceHolder("FILE").StringVar(&d.file)
	d.etcd = addStoreFlags(cmd)
	return d
}

// load returns nil if no comparison was asked for.
func (d *diffFlags) load(ctx context.Context, log *slog.Logger) (*baseline, error) {
	switch hasEndpoints := len(d.etcd.config.Endpoints) > 0; {
	case d.file != "" && hasEndpoints:
		return nil, cli.Usagef("compare with --diff.file or with etcd, not both")
	case d.file != "":
		policies, err := policy.LoadFile(d.file)
		return &baseline{d.file, inForce(policies)}, err
	case !d.withEtcd && !hasEndpoints:
		return nil, nil
	}
	store, err := d.etcd.open(log)
	if err != nil {
		return nil, err
	}
	defer store.Close()
	b := &baseline{name: "etcd"}
	return b, d.etcd.within(ctx, func(ctx context.Context) error {
		if err := checkPrefix(ctx, store); errors.Is(err, etcdstore.ErrUnused) {
			log.Warn("every policy will show as added", "err", err) // as is right before a first start
		}
		published, err := store.Snapshot(ctx)
		if err == nil {
			b.settings = published.Settings
		}
		return err
	})
}

// inForce applies the schedules, as the controller would.
func inForce(policies []policy.Policy) map[string]*wire.Setting {
	settings, now := make(map[string]*wire.Setting, len(policies)), time.Now()
	for i := range policies {
		settings[policies[i].Name] = &wire.Setting{Policy: policies[i].At(now)}
	}
	return settings
}

func (b *baseline) printChanges(out io.Writer, policies []policy.Policy) {
	changes := loop.Changes(b.settings, inForce(policies))
	if len(changes) == 0 {
		fmt.Fprintf(out, "  no change from %s\n", b.name)
	}
	for _, change := range changes {
		fmt.Fprintf(out, "  %s: %s\n", change.Policy, change.Action)
		for _, field := range change.Fields {
			fmt.Fprintf(out, "    %s\n", cli.Plain(field))
		}
	}
}
