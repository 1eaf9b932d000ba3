package sidecar

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/cmd/agent/internal/auth"
	"github.com/flyball/flyball/cmd/agent/internal/check"
	"github.com/flyball/flyball/cmd/agent/internal/permits"
	"github.com/flyball/flyball/cmd/internal/etcdflags"
	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/internal/cli/webserver"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/store/etcdstore"
	"github.com/flyball/flyball/watch"
)

type flags struct {
	etcd        *etcdstore.Config
	configFiles []string
	stateFile   string
	authRoutes  string
	spoeAddress string
	redis       *redisFlags
	web         *webserver.Config
	proxy       *proxyFlags
	rls         *rlsFlags
}

// process is a running agent program.
type process struct {
	*flags
	agent    *agent.Agent
	log      *slog.Logger
	keeper   *permits.Keeper
	gateways *auth.Handler
	// followed are the routes files and Envoy's rules.
	followed []*watch.FileWatcher
}

// New defines the program.
func New() *cli.App {
	app := cli.New("agent", "Enforces flyball's policies for a service in any language.")
	f := &flags{etcd: etcdflags.Add(app, "Without it, policies come from --config.file alone.")}
	app.Flag("config.file", "Policy file, or folder of them, read again when it changes and on SIGHUP. May be repeated. "+
		"With etcd, it holds until etcd has a policy of the same name.").
		PlaceHolder("PATH").StringsVar(&f.configFiles)
	app.Flag("state.file", "File that keeps the last settings from etcd, for starting while etcd is down.").
		PlaceHolder("FILE").StringVar(&f.stateFile)
	app.Flag("auth.routes-file", "File that picks policies by host, path and method, for gateways that ask /v1/auth with ?routes.").
		PlaceHolder("FILE").StringVar(&f.authRoutes)
	app.Flag("spoe.listen-address", "Address that HAProxy asks on, over SPOE. Without it there is none.").
		PlaceHolder("ADDRESS").StringVar(&f.spoeAddress)
	f.redis = addRedisFlags(app)
	f.web = webserver.AddFlags(app, "127.0.0.1:9771")
	f.proxy = addProxyFlags(app)
	f.rls = addRLSFlags(app)
	app.Handle(app.Command("run", "Enforce the policies. This is the default.").Default(), f.run)
	addQuota(app, f)
	return app
}

func (f *flags) run(ctx context.Context, env cli.Env) error {
	if len(f.etcd.Endpoints) == 0 && len(f.configFiles) == 0 && f.rls.source.Path == "" {
		return cli.Usagef("give --config.file, --etcd.endpoints or --envoy.config")
	}
	if err := cmp.Or(f.proxy.validate(), f.rls.validate()); err != nil {
		return err
	}
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	web, err := webserver.Listen(*f.web, env.Log)
	if err != nil {
		return err
	}
	defer web.Close()
	var redis agent.Redis
	if f.redis.URL != "" {
		client, err := f.redis.connect(ctx, env.Log)
		if err != nil {
			return err
		}
		defer client.Close()
		redis = client
	}
	a, err := agent.New(ctx, agent.Config{
		Etcd: f.etcd.Endpoints, Prefix: f.etcd.Prefix, User: f.etcd.User, PasswordFile: f.etcd.PasswordFile,
		CAFile: f.etcd.CAFile, CertFile: f.etcd.CertFile, KeyFile: f.etcd.KeyFile,
		Files: f.configFiles, StateFile: f.stateFile, Redis: redis, Registerer: web.Registry, Logger: env.Log,
		Policies: []policy.Policy{}, // --envoy.config adds to these
		NoCPU:    true,              // this process's CPU is not the service's
	})
	if err != nil {
		return err
	}
	defer a.Close()
	p := &process{flags: f, agent: a, log: env.Log}
	defer p.stopFollowing()
	listeners, err := p.listen(web)
	if err != nil {
		return err
	}
	env.Log.Info("Agent is ready", "address", web.Addr())
	return serveAll(ctx, web, append(listeners, p.reloadOn(hangups)))
}

// listen sets up every way in, and returns those that have a port of their own.
func (p *process) listen(web *webserver.Server) ([]listener, error) {
	p.keeper = permits.NewKeeper(p.log)
	web.Registry.MustRegister(p.keeper)
	check.Mount(web.Mux, p.agent, p.keeper, p.log)
	p.gateways = auth.New(p.agent, p.keeper, p.log)
	p.gateways.Mount(web.Mux)
	if p.authRoutes != "" {
		if err := p.followRoutes(p.authRoutes, p.gateways.SetRoutes); err != nil {
			return nil, err
		}
	}
	listeners, err := p.listenRLS(web)
	if err != nil {
		return nil, err
	}
	more, err := p.listenGateways(web.Addr())
	listeners = append(listeners, more...)
	if err != nil || p.proxy.address == "" {
		return listeners, err
	}
	serve, err := p.listenProxy()
	return append(listeners, serve), err
}

// listener serves a port that is already bound until ctx ends, and then drains.
type listener func(ctx context.Context) error

// serveAll stops everything if one part fails. The web server outlasts the rest, because requests
// that are draining may still call /v1/check.
func serveAll(ctx context.Context, web *webserver.Server, listeners []listener) error {
	group, ctx := errgroup.WithContext(ctx)
	webCtx, stopWeb := context.WithCancel(context.WithoutCancel(ctx))
	group.Go(func() error {
		if err := web.Serve(webCtx); err != nil {
			return fmt.Errorf("web server: %w", err)
		}
		return nil
	})
	group.Go(func() error {
		defer stopWeb()
		others, ctx := errgroup.WithContext(ctx)
		for _, serve := range listeners {
			others.Go(func() error { return serve(ctx) })
		}
		<-ctx.Done()
		web.Drain()
		return others.Wait()
	})
	return group.Wait()
}
