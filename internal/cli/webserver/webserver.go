package webserver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/exporter-toolkit/web"
	"golang.org/x/sync/errgroup"

	"github.com/flyball/flyball/internal/cli"
)

const (
	headerTimeout = 10 * time.Second
	idleTimeout   = 2 * time.Minute
	drainTimeout  = 5 * time.Second
)

// Config says where and how to listen.
type Config struct {
	Address string
	// File is an exporter-toolkit web configuration, or empty for plain HTTP.
	File string
	// MetricsAddress, if set, is a second port with only the metrics and the health checks, in plain HTTP.
	MetricsAddress string
}

// AddFlags defines --web.listen-address, --web.config.file and --metrics.listen-address.
func AddFlags(f cli.Flagger, defaultAddress string) *Config {
	c := new(Config)
	f.Flag("web.listen-address", "Address for the API, metrics and health checks.").Default(defaultAddress).StringVar(&c.Address)
	f.Flag("web.config.file", "File that turns on TLS or basic authentication, in Prometheus's web configuration format.").
		PlaceHolder("FILE").StringVar(&c.File)
	f.Flag("metrics.listen-address", "A second address, with only the metrics and health checks, and no TLS or authentication.").
		PlaceHolder("ADDRESS").StringVar(&c.MetricsAddress)
	return c
}

// Server is a bound port. Add routes and metrics, then call Serve.
type Server struct {
	Mux *http.ServeMux
	// Registry is what /metrics shows. It starts with the Go runtime's and the process's metrics.
	Registry *prometheus.Registry

	listener net.Listener
	metrics  net.Listener // nil without a MetricsAddress
	file     string
	log      *slog.Logger
	draining atomic.Bool
}

// Listen binds the port and checks the configuration file, so that a program fails before it starts anything else.
func Listen(c Config, log *slog.Logger) (*Server, error) {
	if err := web.Validate(c.File); err != nil {
		return nil, fmt.Errorf("--web.config.file %s: %w", c.File, err)
	}
	listener, err := net.Listen("tcp", c.Address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another --web.listen-address", err)
	}
	s := &Server{Registry: prometheus.NewRegistry(), listener: listener, file: c.File, log: log}
	if c.MetricsAddress != "" {
		s.metrics, err = net.Listen("tcp", c.MetricsAddress)
		if err != nil {
			s.Close()
			return nil, fmt.Errorf("%w; choose another --metrics.listen-address", err)
		}
	}
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "flyball_build_info", Help: "Always 1, with the program's version as a label.",
		ConstLabels: prometheus.Labels{"version": cli.Version()},
	})
	build.Set(1)
	s.Registry.MustRegister(build, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	s.Mux = s.newMux()
	return s, nil
}

// newMux has what both ports serve.
func (s *Server) newMux() *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(s.Registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /-/healthy", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "OK") })
	mux.HandleFunc("GET /-/ready", s.ready)
	return mux
}

// ready needs no start-up state, as nothing is answered until Serve. No outage elsewhere makes it fail.
func (s *Server) ready(w http.ResponseWriter, _ *http.Request) {
	if s.draining.Load() {
		http.Error(w, "shutting down", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "OK")
}

// Drain makes /-/ready answer 503 from now on. Everything else is still served.
func (s *Server) Drain() { s.draining.Store(true) }

// Addr is the bound address, as host:port.
func (s *Server) Addr() string { return s.listener.Addr().String() }

// Close frees the ports. It is harmless after Serve.
func (s *Server) Close() {
	_ = s.listener.Close()
	if s.metrics != nil {
		_ = s.metrics.Close()
	}
}

// Serve answers until ctx ends, and then gives requests in progress a few seconds to finish.
func (s *Server) Serve(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.serve(ctx, s.listener, s.Mux, s.file) })
	if s.metrics != nil {
		group.Go(func() error { return s.serve(ctx, s.metrics, s.newMux(), "") })
	}
	return group.Wait()
}

func (s *Server) serve(ctx context.Context, port net.Listener, handler http.Handler, configFile string) error {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout}
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(port, server, &web.FlagConfig{WebConfigFile: &configFile}, s.log) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if server.Shutdown(drain) != nil {
		_ = server.Close()
	}
	if err := <-failed; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
