package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"syscall"

	"github.com/flyball/flyball/cmd/controller/internal/embedetcd"
	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/store/etcdstore"
)

func (r *runCommand) addEmbeddedFlags(f cli.Flagger) {
	c := &r.embedded
	f.Flag("etcd.embedded.port", "The embedded etcd's port for clients: on 127.0.0.1, unless it has members.").Default(defaultEtcdPort).Uint16Var(&c.Port)
	f.Flag("etcd.embedded.data-dir", "Where the embedded etcd keeps its data.").Default("flyball-data").StringVar(&c.Dir)
	cli.List(f.Flag("etcd.embedded.members", "Where the controllers reach each other, between commas. Their etcds then form a cluster, and serve the network with mutual TLS.").
		PlaceHolder("HOST:PORT"), &c.Cluster.Members)
	f.Flag("etcd.embedded.self", "Which of the members this is.").PlaceHolder("HOST:PORT").StringVar(&c.Cluster.Self)
	f.Flag("etcd.embedded.bind", "Address on which a member listens, in place of its own host's.").PlaceHolder("IP").StringVar(&c.Cluster.Bind)
}

func (r *runCommand) embeds() bool {
	return len(r.etcd.Endpoints) == 0 || len(r.embedded.Cluster.Members) > 0
}

// checkEmbeddedFlags also gives a cluster the flags that it shares with etcd's client.
func (r *runCommand) checkEmbeddedFlags() error {
	e, cluster := r.etcd, &r.embedded.Cluster
	if len(cluster.Members) == 0 {
		switch {
		case cluster.Self+cluster.Bind != "":
			return cli.Usagef("--etcd.embedded.self and --etcd.embedded.bind need --etcd.embedded.members")
		case r.embeds() && e.User+e.PasswordFile+e.CAFile+e.CertFile+e.KeyFile != "":
			return cli.Usagef("a lone embedded etcd has no TLS or users: those flags need --etcd.endpoints or --etcd.embedded.members")
		}
		return nil
	}
	switch {
	case cluster.Self == "" || e.CAFile == "" || e.CertFile == "" || e.KeyFile == "":
		return cli.Usagef("--etcd.embedded.members needs --etcd.embedded.self, --etcd.ca-file, --etcd.cert-file and --etcd.key-file")
	case e.User+e.PasswordFile != "":
		return cli.Usagef("the embedded etcd knows its users by their certificates, and takes no --etcd.user or password")
	}
	cluster.CAFile, cluster.CertFile, cluster.KeyFile, cluster.Prefix = e.CAFile, e.CertFile, e.KeyFile, cmp.Or(e.Prefix, etcdstore.DefaultPrefix)
	if err := cluster.Check(); err != nil {
		return cli.Usagef("--etcd.embedded.members: %w", err)
	}
	return nil
}

// embed starts the embedded etcd, and points the controller at it unless the flags name other endpoints.
func (r *runCommand) embed(ctx context.Context, log *slog.Logger) (*embedetcd.Server, error) {
	r.embedded.Log = log
	server, err := embedetcd.Start(ctx, r.embedded)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("embedded etcd: %w; if that is an etcd, use it with --etcd.endpoints, or else choose another --etcd.embedded.port", err)
	}
	if err != nil {
		return nil, fmt.Errorf("embedded etcd: %w (see --etcd.embedded.data-dir)", err)
	}
	log.Info("embedded etcd is ready", "endpoint", server.Endpoint(), "dir", r.embedded.Dir)
	if len(r.etcd.Endpoints) == 0 {
		r.etcd.Endpoints = []string{server.Endpoint()}
	}
	return server, nil
}
