package commands

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/flyball/flyball/cmd/internal/etcdflags"
	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/store/etcdstore"
)

const (
	defaultWebAddress = "127.0.0.1:9770"
	defaultEtcdPort   = "2379"
	embeddedEtcd      = "127.0.0.1:" + defaultEtcdPort
)

// New returns the program.
func New() *cli.App {
	app := cli.New("controller", "Sets flyball's rate limits from a fleet's signals, and publishes them to its agents through etcd.")
	addDemo(app)
	addRun(app)
	addCheck(app)
	addStatus(app)
	addOverrides(app)
	addWhy(app)
	addHistory(app)
	addMCP(app)
	return app
}

// storeFlags are those of an operator's command, which needs etcd and nothing else.
type storeFlags struct {
	config  *etcdstore.Config
	timeout time.Duration
}

func addStoreFlags(cmd cli.Flagger) *storeFlags {
	f := &storeFlags{config: etcdflags.Add(cmd, "The default is "+embeddedEtcd+", where `controller run` embeds one.")}
	cmd.Flag("timeout", "How long to wait for etcd.").Default("3s").DurationVar(&f.timeout)
	return f
}

func (f *storeFlags) open(log *slog.Logger) (*etcdstore.Store, error) {
	if len(f.config.Endpoints) == 0 {
		f.config.Endpoints = []string{embeddedEtcd}
	}
	f.config.Logger = log
	return etcdstore.New(*f.config)
}

// within runs action under the timeout.
func (f *storeFlags) within(ctx context.Context, action func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	err := action(ctx)
	if err != nil && ctx.Err() == context.DeadlineExceeded {
		return fmt.Errorf("no answer in %v; check that etcd is running, and --etcd.endpoints: %w", f.timeout, err)
	}
	return err
}

// handleWithStore defines a command that is one short exchange with etcd.
func handleWithStore(app *cli.App, cmd *kingpin.CmdClause, action func(context.Context, cli.Env, *etcdstore.Store) error) {
	flags := addStoreFlags(cmd)
	app.Handle(cmd, func(ctx context.Context, env cli.Env) error {
		store, err := flags.open(env.Log)
		if err != nil {
			return err
		}
		defer store.Close()
		return flags.within(ctx, func(ctx context.Context) error { return action(ctx, env, store) })
	})
}

// clock writes a time for an operator, who may be in any zone.
func clock(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" }
