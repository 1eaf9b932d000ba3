package commands

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/flyball/flyball/cmd/controller/internal/console"
	"github.com/flyball/flyball/cmd/controller/internal/embedetcd"
	"github.com/flyball/flyball/cmd/controller/internal/loop"
	"github.com/flyball/flyball/cmd/internal/etcdflags"
	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/internal/cli/webserver"
	"github.com/flyball/flyball/internal/policyset"
	"github.com/flyball/flyball/signals"
	"github.com/flyball/flyball/store/etcdstore"
)

type runCommand struct {
	files      []string
	overrule   bool
	web        *webserver.Config
	etcd       *etcdstore.Config
	embedded   embedetcd.Config
	prometheus *signals.PrometheusConfig
	scrape     signals.ScraperConfig
}

func addRun(app *cli.App) {
	cmd := app.Command("run", "Run the controller. Several may run against one etcd; one of them leads.")
	r := new(runCommand)
	cmd.Flag("config.file", "Policy file, or folder of them, read again when it changes and on SIGHUP. May be repeated.").
		Required().PlaceHolder("PATH").StringsVar(&r.files)
	cmd.Flag("config.overrule", "On taking the lead, publish this file even in place of another controller's.").BoolVar(&r.overrule)
	r.web = webserver.AddFlags(cmd, defaultWebAddress)
	r.prometheus = addPrometheusFlags(cmd)
	cli.List(cmd.Flag("scrape.target", "Agent to read p99, cpu and queue from when there is no Prometheus. May be repeated.").
		PlaceHolder("HOST:PORT|URL"), &r.scrape.Targets)
	cmd.Flag("scrape.http-config", "TLS, authentication and headers for scraping, in Prometheus's HTTP client format.").
		PlaceHolder("FILE").StringVar(&r.scrape.HTTPConfigFile)
	r.etcd = etcdflags.Add(cmd, "Without them the controller embeds an etcd.")
	r.addEmbeddedFlags(cmd)
	app.Handle(cmd, r.run)
}

func addPrometheusFlags(f cli.Flagger) *signals.PrometheusConfig {
	c := new(signals.PrometheusConfig)
	f.Flag("prometheus.url", "Prometheus to read signals from, with any path prefix.").PlaceHolder("URL").StringVar(&c.URL)
	f.Flag("prometheus.http-config", "TLS, authentication and headers for Prometheus, in its HTTP client format.").
		PlaceHolder("FILE").StringVar(&c.HTTPConfigFile)
	f.Flag("prometheus.matcher", `Label matchers, such as cluster="eu", that pick this fleet's series for p99, cpu and queue.`).
		PlaceHolder("MATCHERS").StringVar(&c.Matcher)
	return c
}

func checkPrometheusFlags(c *signals.PrometheusConfig) error {
	if c.URL == "" && c.HTTPConfigFile+c.Matcher != "" {
		return cli.Usagef("the other --prometheus flags need --prometheus.url")
	}
	return nil
}

func (r *runCommand) validate() error {
	if r.prometheus.URL != "" && len(r.scrape.Targets) > 0 {
		return cli.Usagef("give --prometheus.url or --scrape.target, not both")
	}
	if err := r.checkEmbeddedFlags(); err != nil {
		return err
	}
	if err := checkPrometheusFlags(r.prometheus); err != nil {
		return err
	}
	// Before anything is started, or written to disk.
	paths, err := policyset.Open(r.files...)
	if err == nil && paths.Lone {
		_, err = policyset.Load(r.files...)
	}
	return err
}

func (r *runCommand) run(ctx context.Context, env cli.Env) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	if err := r.validate(); err != nil {
		return err
	}
	source, err := r.openSignals(env.Log)
	if err != nil {
		return err
	}
	if source != nil {
		defer source.Close()
	}
	web, err := webserver.Listen(*r.web, env.Log)
	if err != nil {
		return err
	}
	defer web.Close()

	var etcdStopped <-chan struct{}
	if r.embeds() {
		server, err := r.embed(ctx, env.Log)
		if err != nil {
			return err
		}
		defer server.Close()
		etcdStopped = server.Stopped()
	}
	r.etcd.Logger = env.Log
	store, err := etcdstore.New(*r.etcd)
	if err != nil {
		return err
	}
	defer store.Close()
	c, err := loop.Start(loop.Config{
		Files: r.files, Overrule: r.overrule, Store: store, Signals: source, Registerer: web.Registry, Log: env.Log,
		ID: fmt.Sprintf("%s (pid %d, %s)", cli.Hostname(), os.Getpid(), web.Addr()),
	})
	if err != nil {
		return err
	}
	defer c.Close()
	c.Routes(web.Mux)
	c.Settle(ctx)
	defer console.Start(c, web.Mux).Close()

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return web.Serve(ctx) })
	group.Go(func() error { return attend(ctx, c, env.Log, hangups, etcdStopped) })
	return group.Wait()
}

// attend reloads on each hangup, until ctx ends or the embedded etcd fails.
func attend(ctx context.Context, c *loop.Controller, log *slog.Logger, hangups <-chan os.Signal, etcdStopped <-chan struct{}) error {
	for {
		select {
		case <-hangups:
			log.Info("reloading")
			_ = c.Reload() // which logs a refusal
		case <-etcdStopped:
			return errors.New("the embedded etcd stopped")
		case <-ctx.Done():
			log.Info("stopping")
			return nil
		}
	}
}

type signalSource interface {
	loop.Reader
	Close()
}

// openSignals returns nil if the flags name no source.
func (r *runCommand) openSignals(log *slog.Logger) (signalSource, error) {
	switch {
	case r.prometheus.URL != "":
		return signals.NewPrometheus(*r.prometheus)
	case len(r.scrape.Targets) > 0:
		r.scrape.Logger = log
		return signals.NewScraper(r.scrape)
	}
	return nil, nil
}
