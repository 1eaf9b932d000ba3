package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

// Agent keeps a service's limiters current. It is safe for concurrent use. Make one with New.
type Agent struct {
	log   *slog.Logger
	clock clock

	byName    sync.Map             // name to *Limiter; written only with mu held
	view      atomic.Pointer[view] // replaced only with mu held
	awake     atomic.Bool          // some limiter needs measuring
	badValues atomic.Uint64
	reportDue signal

	cancel     context.CancelFunc
	loops      sync.WaitGroup
	unregister func()
	closing    sync.Once

	// mu guards the rest. It is never held during I/O, and no request takes it.
	mu       sync.Mutex
	limiters []*Limiter
	spare    *Limiter    // stands for every name past maxLimiters
	review   *time.Timer // calls enforceAll
	closed   bool
}

// New starts an Agent.
func New(ctx context.Context, cfg Config) (*Agent, error) {
	if len(cfg.Etcd) > 0 {
		return nil, errors.New("agent: etcd is not wired in yet")
	}
	a := &Agent{log: cmp.Or(cfg.Logger, slog.Default()), clock: newClock(), reportDue: make(signal, 1)}
	policies := cfg.Policies
	if cfg.File != "" {
		loaded, err := policy.LoadFile(cfg.File)
		if err != nil {
			return nil, err
		}
		policies = append(slices.Clone(policies), loaded...)
	}
	v := &view{settings: map[string]policy.Setting{}}
	for _, p := range policies {
		if err := p.Validate(); err != nil {
			return nil, err
		}
		v.settings[p.Name] = p.Start()
	}
	a.view.Store(v)
	a.review = time.AfterFunc(limiter.Forever, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.enforceAll()
	})
	if err := a.register(&cfg); err != nil {
		return nil, err
	}
	ctx, a.cancel = context.WithCancel(context.WithoutCancel(ctx))
	a.loops.Go(func() { a.measureLoop(ctx) })
	return a, nil
}

func (a *Agent) register(cfg *Config) error {
	var cpu *cpuMeter
	if !cfg.NoCPU {
		cpu = &cpuMeter{root: os.DirFS("/")}
	}
	registry, c := cfg.Registerer, newCollector(a, cpu)
	if registry == nil {
		registry = prometheus.DefaultRegisterer
	}
	if err := registry.Register(c); err != nil {
		return fmt.Errorf("agent: registering metrics (each agent needs its own Registerer): %w", err)
	}
	a.unregister = func() { registry.Unregister(c) }
	return nil
}

// Close stops following changes, leaves the fleet and removes the metrics. The limiters go on
// enforcing their last settings. Closing again does nothing.
func (a *Agent) Close() error {
	a.closing.Do(func() {
		a.cancel()
		a.loops.Wait()
		a.unregister()
		a.mu.Lock()
		defer a.mu.Unlock()
		a.closed = true
		a.review.Stop()
	})
	return nil
}

// Status is how an Agent stands.
type Status struct {
	// Policies names those that the agent knows, in order, whether or not the service uses them.
	Policies []string
	// BadValues counts the settings, overrides and policy files that were refused.
	BadValues uint64

	// Etcd is whether the agent follows etcd. If not, the fields below are zero.
	Etcd bool
	// Revision is that of the settings in force, or zero until etcd has answered.
	Revision int64
	// Staleness is the time since the settings were last known to match etcd.
	Staleness time.Duration
	// Controller is whether etcd showed a live controller.
	Controller bool
}

// Status reports how the agent stands now.
func (a *Agent) Status() Status {
	return Status{Policies: slices.Sorted(maps.Keys(a.view.Load().settings)), BadValues: a.badValues.Load()}
}
