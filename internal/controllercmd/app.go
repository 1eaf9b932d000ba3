// Package controllercmd defines the commands of the controller program.
package controllercmd

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/internal/cli/etcdflags"
	"github.com/flyball/flyball/store/etcdstore"
)

const (
	defaultWebAddress = "127.0.0.1:9770"
	defaultEtcdPort   = "2379"
)

// New returns the program.
func New() *cli.App {
	app := cli.New("controller", "Sets flyball's rate limits from a fleet's signals, and publishes them to its agents through etcd.")
	addDemo(app)
	addRun(app)
	addCheck(app)
	addStatus(app)
	addPin(app)
	addUnpin(app)
	return app
}

// handleWithStore defines an operator's command, which needs etcd and nothing else.
func handleWithStore(app *cli.App, cmd *kingpin.CmdClause, action func(context.Context, cli.Env, *etcdstore.Store) error) {
	const embedded = "127.0.0.1:" + defaultEtcdPort
	config := etcdflags.Add(cmd, "The default is "+embedded+", where `controller run` embeds one.")
	timeout := cmd.Flag("timeout", "How long to wait for etcd.").Default("3s").Duration()
	app.Handle(cmd, func(ctx context.Context, env cli.Env) error {
		if len(config.Endpoints) == 0 {
			config.Endpoints = []string{embedded}
		}
		config.Logger = env.Log
		store, err := etcdstore.New(*config)
		if err != nil {
			return err
		}
		defer store.Close()
		ctx, cancel := context.WithTimeout(ctx, *timeout)
		defer cancel()
		if err = action(ctx, env, store); err != nil && ctx.Err() == context.DeadlineExceeded {
			return fmt.Errorf("no answer in %v; check that etcd is running, and --etcd.endpoints: %w", *timeout, err)
		}
		return err
	})
}

// hostname is for people to read, so a stand-in will do.
func hostname() string {
	if name, err := os.Hostname(); err == nil {
		return name
	}
	return "unknown"
}

// clock writes a time for an operator, who may be in any zone.
func clock(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" }
