package demo

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/httplimit"
	"github.com/flyball/flyball/cmd/controller/internal/console"
	"github.com/flyball/flyball/cmd/controller/internal/embedetcd"
	"github.com/flyball/flyball/cmd/controller/internal/loop"
	"github.com/flyball/flyball/internal/cli/webserver"
	"github.com/flyball/flyball/internal/loadgen"
	"github.com/flyball/flyball/signals"
	"github.com/flyball/flyball/store/etcdstore"
)

// Config says what to play and where to show it.
type Config struct {
	Scenario loadgen.Scenario
	// Rounds is how many times to play the scenario. Zero means until the context ends.
	Rounds int
	Web    webserver.Config
	Out    io.Writer
	Log    *slog.Logger
}

type demo struct {
	Config
	dir        string
	web        *webserver.Server
	etcd       string
	fleet      *loadgen.Fleet
	source     string // where the signals come from, in words
	controller *loop.Controller
	closers    []func()
}

// Run plays the demo. When it returns, nothing that it started is running and its files are gone.
func Run(ctx context.Context, config Config) error {
	// A closed terminal, or a pipe into head, must clean up too.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	d := &demo{Config: config}
	defer d.close()
	if err := d.start(ctx); err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	d.introduce()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return d.web.Serve(ctx) })
	d.play(ctx)
	stop()
	return group.Wait()
}

func (d *demo) start(ctx context.Context) (err error) {
	d.web, err = webserver.Listen(d.Web, d.Log)
	if err != nil {
		return err
	}
	d.onClose(d.web.Close)
	d.dir, err = os.MkdirTemp("", "flyball-demo-")
	if err != nil {
		return err
	}
	d.onClose(func() { _ = os.RemoveAll(d.dir) })
	if err := os.WriteFile(d.policyFile(), []byte(d.Scenario.PolicyFile()), 0o600); err != nil {
		return err
	}
	etcd, err := embedetcd.Start(ctx, embedetcd.Config{Dir: filepath.Join(d.dir, "etcd"), Log: d.Log})
	if err != nil {
		return fmt.Errorf("embedded etcd: %w", err)
	}
	d.onClose(etcd.Close)
	d.etcd = etcd.Endpoint()
	d.fleet, err = loadgen.StartFleet(d.Scenario, func(work http.Handler) (string, error) { return d.startInstance(ctx, work) })
	if err != nil {
		return err
	}
	return d.startController(ctx)
}

// startInstance serves work behind an agent of its own, as a user's service would.
func (d *demo) startInstance(ctx context.Context, work http.Handler) (addr string, err error) {
	registry := prometheus.NewRegistry()
	a, err := agent.New(ctx, agent.Config{Etcd: []string{d.etcd}, Registerer: registry, Logger: d.Log})
	if err != nil {
		return "", err
	}
	d.onClose(func() { _ = a.Close() })
	server, err := loadgen.Serve(httplimit.Handler(a.Limiter(loadgen.Policy), work), registry)
	if err != nil {
		return "", err
	}
	d.onClose(server.Close)
	return server.Addr, nil
}

func (d *demo) startController(ctx context.Context) error {
	reader, err := d.startSignals(ctx)
	if err != nil {
		return err
	}
	store, err := etcdstore.New(etcdstore.Config{Endpoints: []string{d.etcd}, Logger: d.Log})
	if err != nil {
		return err
	}
	d.onClose(store.Close)
	d.controller, err = loop.Start(loop.Config{
		Files: []string{d.policyFile()}, Store: store, Signals: reader, ID: "demo", Registerer: d.web.Registry, Log: d.Log,
	})
	if err != nil {
		return err
	}
	d.onClose(d.controller.Close)
	d.controller.Routes(d.web.Mux)
	d.controller.Settle(ctx)
	d.onClose(console.Start(d.controller, d.web.Mux).Close)
	return nil
}

// startSignals uses a real Prometheus if there is one that starts, and otherwise scrapes.
func (d *demo) startSignals(ctx context.Context) (loop.Reader, error) {
	why := "there is no prometheus on PATH"
	if program, err := exec.LookPath("prometheus"); err == nil {
		server, err := startPrometheus(ctx, program, d.dir, d.fleet.Addrs)
		if err == nil {
			d.onClose(server.stop)
			d.source = "Prometheus at " + server.url + " (its first scrape takes a few seconds)"
			reader, err := signals.NewPrometheus(signals.PrometheusConfig{URL: server.url})
			if err == nil {
				d.onClose(reader.Close)
			}
			return reader, err
		}
		why = fmt.Sprintf("%s did not start: %v", program, err)
	}
	d.source = "scraped by the controller, as " + why
	reader, err := signals.NewScraper(signals.ScraperConfig{Targets: d.fleet.Addrs})
	if err == nil {
		d.onClose(reader.Close)
	}
	return reader, err
}

func (d *demo) policyFile() string { return filepath.Join(d.dir, "flyball.yaml") }

func (d *demo) onClose(f func()) { d.closers = append(d.closers, f) }

func (d *demo) close() {
	for _, f := range slices.Backward(d.closers) {
		f()
	}
}
