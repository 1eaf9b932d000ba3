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

	"github.com/flyball/flyball/agent/internal/refusals"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/store/etcdstore"
	"github.com/flyball/flyball/watch"
)

// Agent keeps a service's limiters current. It is safe for concurrent use. Make one with New.
type Agent struct {
	log   *slog.Logger
	clock clock
	redis Redis // nil if there is none

	byName    sync.Map             // name to *Limiter; written only with mu held
	view      atomic.Pointer[view] // replaced only with mu held
	badValues atomic.Uint64        // besides those that the watchers count

	runQueue   runQueue
	neighbours limiter.Neighbours
	refusalLog *refusals.Log

	stirred   signal // there is something to measure
	reportDue signal // a report should go to etcd
	saveDue   signal // the state file should be written

	// New sets these, or leaves them nil for a source that is not in use.
	fileWatcher  *watch.PolicyWatcher
	etcdWatcher  *watch.Watcher
	registration *etcdstore.Registration
	stops        []func() // Close calls them, last first
	closing      sync.Once
	warning      sync.WaitGroup // for warnIfUnsharedLocked

	// mu guards the rest, and methods that end in Locked need it. It is never held during I/O, and
	// no decision takes it.
	mu       sync.Mutex
	sources  sources
	limiters []*Limiter
	receipt  wire.Receipt // the latest sent
	spare    *Limiter     // stands for every name past maxLimiters
	review   *time.Timer  // calls update when time alone changes a limit
	closed   bool
	unlogged []func() // see unlock
}

// New starts an Agent. It fails on a bad Config or policy, but never because etcd is down: it waits
// for etcd until StartTimeout or the end of ctx, and then starts on whatever else it has.
// The Agent runs until Close, whatever becomes of ctx.
func New(ctx context.Context, cfg Config) (*Agent, error) {
	a := &Agent{
		log: cmp.Or(cfg.Logger, slog.Default()), clock: newClock(), redis: cfg.Redis, refusalLog: refusals.NewLog(),
		stirred: make(signal, 1), reportDue: make(signal, 1), saveDue: make(signal, 1),
	}
	a.view.Store(&view{})
	a.review = time.AfterFunc(limiter.Forever, func() { a.update(func(*sources) {}) })
	if err := a.start(ctx, &cfg); err != nil {
		_ = a.Close()
		return nil, fmt.Errorf("agent: %w", err)
	}
	return a, nil
}

func (a *Agent) start(ctx context.Context, cfg *Config) error {
	if len(cfg.Etcd) == 0 && cfg.File == "" && len(cfg.Files) == 0 && cfg.Source == nil && cfg.Policies == nil {
		return errors.New("no policies: set Etcd, File or Policies")
	}
	if err := policy.List(cfg.Policies).Validate(); err != nil && len(cfg.Policies) > 0 {
		return fmt.Errorf("policies: %w", err)
	}
	a.update(func(s *sources) { s.code = slices.Clone(cfg.Policies) })
	if err := a.followFiles(cfg); err != nil {
		return err
	}
	if len(cfg.Etcd) > 0 {
		if err := a.followEtcd(ctx, cfg); err != nil {
			return err
		}
	}
	a.run(a.measureLoop)
	a.run(func(ctx context.Context) { a.refusalLog.Run(ctx, a.log) })
	return a.register(cfg)
}

// run starts a loop that Close stops and waits for.
func (a *Agent) run(loop func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { loop(ctx) })
	a.stops = append(a.stops, running.Wait, cancel)
}

func (a *Agent) register(cfg *Config) error {
	var cpu *cpuMeter
	if !cfg.NoCPU {
		cpu = newCPUMeter(os.DirFS("/"))
	}
	registry, c := cmp.Or(cfg.Registerer, prometheus.DefaultRegisterer), newCollector(a, cpu)
	if err := registry.Register(c); err != nil {
		return fmt.Errorf("registering metrics (each agent needs its own Registerer): %w", err)
	}
	a.stops = append(a.stops, func() { registry.Unregister(c) })
	return nil
}

// Reload reads the policy files now, without waiting for them to change. A file with any mistake is refused whole.
func (a *Agent) Reload() error {
	if a.fileWatcher == nil {
		return nil
	}
	return a.fileWatcher.Reload()
}

// Close stops following changes, leaves the fleet and removes the metrics. The limiters go on
// enforcing their last settings. Closing again does nothing.
func (a *Agent) Close() error {
	a.closing.Do(func() {
		for _, stop := range slices.Backward(a.stops) {
			stop()
		}
		a.mu.Lock()
		a.closed = true
		a.review.Stop()
		a.mu.Unlock()
		a.warning.Wait()
	})
	return nil
}

// logLaterLocked keeps a line for unlock to log.
func (a *Agent) logLaterLocked(level slog.Level, msg string, args ...any) {
	a.unlogged = append(a.unlogged, func() { a.log.Log(context.Background(), level, msg, args...) })
}

// unlock releases mu before it logs, since the service's logger may block, or use this agent.
func (a *Agent) unlock() {
	lines := a.unlogged
	a.unlogged = nil
	a.mu.Unlock()
	for _, write := range lines {
		write()
	}
}

// Status is how an Agent stands.
type Status struct {
	// Policies names those that the agent knows, in order, whether or not the service uses them.
	Policies []string
	// BadValues counts the settings, overrides and files that were refused.
	BadValues uint64

	// Etcd is whether the agent follows etcd. If not, the fields below are zero.
	Etcd bool
	// Revision is that of the settings in force, or zero until etcd has answered.
	Revision int64
	// Staleness is the time since etcd last answered or, if it never has, since the agent started.
	// While all is well it is under etcdstore.StaleAfter.
	Staleness time.Duration
	// Controller is whether etcd last showed a live controller.
	Controller bool
}

// Status reports how the agent stands now.
func (a *Agent) Status() Status {
	a.mu.Lock()
	v, etcd := a.view.Load(), a.sources.etcd
	a.mu.Unlock()
	s := Status{Policies: slices.Sorted(maps.Keys(v.settings)), BadValues: a.badValues.Load()}
	if a.fileWatcher != nil {
		s.BadValues += a.fileWatcher.Refused()
	}
	if a.etcdWatcher != nil {
		s.BadValues += a.etcdWatcher.Refused()
		s.Etcd, s.Staleness = true, time.Since(cmp.Or(a.etcdWatcher.LastContact(), a.clock.start))
	}
	if etcd != nil {
		s.Revision, s.Controller = etcd.Revision, etcd.Controller
	}
	return s
}

// signal wakes a goroutine. Raises that come before it looks count as one.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
