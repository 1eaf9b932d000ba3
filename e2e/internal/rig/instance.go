package rig

import (
	"context"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/httplimit"
	"github.com/flyball/flyball/internal/loadgen"
)

// Instance is one copy of a service in the test's own process, with its own agent and /metrics.
type Instance struct {
	*loadgen.Server
	Agent    *agent.Agent
	Registry *prometheus.Registry
}

// StartInstance serves work under the policy named loadgen.Policy.
func StartInstance(ctx context.Context, config agent.Config, work http.Handler) (*Instance, error) {
	registry := prometheus.NewRegistry()
	config.Registerer = registry
	a, err := agent.New(ctx, config)
	if err != nil {
		return nil, err
	}
	server, err := loadgen.Serve(httplimit.Handler(a.Limiter(loadgen.Policy), work), registry)
	if err != nil {
		_ = a.Close()
		return nil, err
	}
	return &Instance{server, a, registry}, nil
}

// Close drops the instance's connections and takes it out of the fleet.
func (i *Instance) Close() {
	i.Server.Close()
	_ = i.Agent.Close()
}
