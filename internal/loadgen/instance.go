package loadgen

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/httplimit"
)

// Instance is one copy of a service on a free loopback port, with its own agent and /metrics.
type Instance struct {
	// Addr is its host:port.
	Addr     string
	Agent    *agent.Agent
	Registry *prometheus.Registry
	server   *http.Server
}

// StartInstance serves work under the policy named Policy.
func StartInstance(ctx context.Context, config agent.Config, work http.Handler) (*Instance, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	i := &Instance{Addr: listener.Addr().String(), Registry: prometheus.NewRegistry()}
	config.Registerer = i.Registry
	if i.Agent, err = agent.New(ctx, config); err != nil {
		_ = listener.Close()
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("/metrics", promhttp.HandlerFor(i.Registry, promhttp.HandlerOpts{}))
	mux.Handle("/", httplimit.Handler(i.Agent.Limiter(Policy), work))
	i.server = &http.Server{Handler: mux, ReadHeaderTimeout: requestTimeout}
	go func() { _ = i.server.Serve(listener) }() // ends with Close
	return i, nil
}

// Close drops the instance's connections and takes it out of the fleet.
func (i *Instance) Close() {
	_ = i.server.Close()
	_ = i.Agent.Close()
}

// Fleet is a Scenario's instances, each a Pool.
type Fleet struct {
	instances []*Instance
	pools     []*Pool
}

// StartFleet starts the scenario's instances. Each gets an agent made from config.
func StartFleet(ctx context.Context, s Scenario, config agent.Config) (*Fleet, error) {
	f := new(Fleet)
	for range s.Instances {
		pool := NewPool(s.Workers, s.ServiceTime)
		instance, err := StartInstance(ctx, config, pool)
		if err != nil {
			f.Close()
			return nil, err
		}
		f.instances, f.pools = append(f.instances, instance), append(f.pools, pool)
	}
	return f, nil
}

// Addrs gives each instance's host:port.
func (f *Fleet) Addrs() (addrs []string) {
	for _, i := range f.instances {
		addrs = append(addrs, i.Addr)
	}
	return addrs
}

// Play runs one phase, and returns when it began and ended.
func (f *Fleet) Play(ctx context.Context, load *Load, phase Phase) (from, to time.Time) {
	for _, pool := range f.pools {
		pool.SetWorkers(phase.Workers)
	}
	from = time.Now()
	load.Offer(ctx, f.Addrs(), phase.Offered, phase.Duration)
	return from, time.Now()
}

// Close stops every instance.
func (f *Fleet) Close() {
	for _, i := range f.instances {
		i.Close()
	}
}
