package commands

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/flyball/flyball/cmd/controller/internal/loop"
	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/internal/policyset"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/store/etcdstore"
)

// diffFlags say what `check` compares files with.
type diffFlags struct {
	withEtcd bool
	file     string
	etcd     *storeFlags
	// namesEtcd is false for endpoints from the environment, which say where etcd is and ask for nothing.
	namesEtcd bool
}

// baseline is the policies that a file would replace.
type baseline struct {
	name     string
	settings map[string]*wire.Setting
	sources  map[string]wire.Source // nil unless it is etcd
}

func addDiffFlags(cmd *kingpin.CmdClause) *diffFlags {
	d := new(diffFlags)
	cmd.Flag("diff", "Show what each file would change in etcd. --etcd.endpoints implies it.").BoolVar(&d.withEtcd)
	cmd.Flag("diff.file", "Show how each file differs from this file or folder.").PlaceHolder("PATH").StringVar(&d.file)
	d.etcd = addStoreFlags(cmd)
	cmd.GetFlag("etcd.endpoints").IsSetByUser(&d.namesEtcd)
	return d
}

// load returns nil if no comparison was asked for.
func (d *diffFlags) load(ctx context.Context, log *slog.Logger) (*baseline, error) {
	switch {
	case d.file != "" && d.namesEtcd:
		return nil, cli.Usagef("compare with --diff.file or with etcd, not both")
	case d.file != "":
		policies, err := policyset.Load(d.file)
		return &baseline{name: d.file, settings: inForce(policies)}, err
	case !d.withEtcd && !d.namesEtcd:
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
			b.sources, err = store.Sources(ctx)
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

// partFor narrows the baseline to one team's file, if that is all that is checked and etcd has others too.
// It also gives the file of each policy that it has left out.
func (b *baseline) partFor(paths []string) (part map[string]*wire.Setting, elsewhere map[string]string) {
	files := map[string]bool{}
	for _, source := range b.sources {
		files[source.File] = true
	}
	if opened, err := policyset.Open(paths...); err != nil || !opened.Lone || len(files) < 2 {
		return b.settings, nil
	}
	path, _ := filepath.Abs(paths[0]) // it has been opened
	own, _ := loop.FindFile(slices.Collect(maps.Keys(files)), path)
	part, elsewhere = map[string]*wire.Setting{}, map[string]string{}
	for name, setting := range b.settings {
		if file := b.sources[name].File; file == own {
			part[name] = setting
		} else {
			elsewhere[name] = file
		}
	}
	return part, elsewhere
}

func (b *baseline) printChanges(out io.Writer, paths []string, policies []policy.Policy) {
	before, elsewhere := b.partFor(paths)
	changes := loop.Changes(before, inForce(policies))
	if len(changes) == 0 {
		fmt.Fprintf(out, "  no change from %s\n", b.name)
	}
	for _, change := range changes {
		fmt.Fprintf(out, "  %s: %s\n", change.Policy, change.Action)
		if file := elsewhere[change.Policy]; file != "" {
			fmt.Fprintf(out, "    this file will be refused for as long as %s has that name too\n", cli.Plain(file))
		}
		for _, field := range change.Fields {
			fmt.Fprintf(out, "    %s\n", cli.Plain(field))
		}
	}
}
