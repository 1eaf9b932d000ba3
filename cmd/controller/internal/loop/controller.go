package loop

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flyball/flyball/internal/mirror"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/store/etcdstore"
	"github.com/flyball/flyball/watch"
)

// Config is what a Controller is made from.
type Config struct {
	// Files are policy files and folders of them, which are read again when they change.
	Files []string
	// Overrule publishes Files on taking the lead, even in place of another controller's.
	Overrule bool
	Store    *etcdstore.Store
	// Signals is nil if there is nowhere to read them from.
	Signals Reader
	// ID names this controller to operators.
	ID         string
	Registerer prometheus.Registerer
	Log        *slog.Logger
}

// Controller is one candidate for leader. A standby follows etcd and reads signals just as the
// leader does, so it can report on them and can act as soon as it wins.
type Controller struct {
	config  Config
	log     *slog.Logger
	metrics *metrics

	file    *policyFile
	mandate *mandate
	stances mirror.Dir[wire.Stance]
	sources mirror.Dir[wire.Source]
	// refused mirrors a single key, which therefore has the empty name.
	refused mirror.Dir[wire.Refusals]
	// leading is held throughout a term, when only the leader may tell file what is in force.
	leading sync.Mutex
	// differs means that the file has not been the published one for a while.
	differs atomic.Bool
	sampler *sampler
	planner *planner
	fleet   *etcdstore.Fleet
	stored  mirror.Dir[wire.Decision]
	events  mirror.Dir[wire.Event]
	etcd    *watch.Watcher
	// snapshot is what agents see in etcd. It is never nil.
	snapshot atomic.Pointer[wire.Snapshot]
	// decided has the latest decision for each policy, and is nil unless this controller leads.
	decided atomic.Pointer[map[string]wire.Decision]

	heard   chan struct{} // closed once snapshot has come from etcd
	settled chan struct{} // closed once etcd shows a leader and its settings
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Start loads the policy file and runs until Close. An outage of etcd or Prometheus does not make it fail.
func Start(config Config) (*Controller, error) {
	c := &Controller{config: config, log: config.Log, heard: make(chan struct{}), settled: make(chan struct{})}
	var err error
	c.file, err = followFile(config.Files, config.Signals != nil, c.log)
	if err != nil {
		return nil, err
	}
	c.mandate = newMandate(&config)
	c.tellCluster()
	c.sampler = &sampler{reader: config.Signals}
	c.fleet = config.Store.FollowFleet()
	c.stored.Path, c.events.Path, c.stances.Path = wire.DecisionsDir, wire.HistoryDir, wire.StancesDir
	c.sources.Path, c.refused.Path = wire.SourcesDir, wire.FileRefusedKey
	c.snapshot.Store(new(wire.Snapshot))
	hear, settle := sync.OnceFunc(func() { close(c.heard) }), sync.OnceFunc(func() { close(c.settled) })
	first := true
	c.etcd = watch.Etcd(config.Store, c.log, func(s *wire.Snapshot) {
		c.mandate.observe(s.File, c.file.latest.Load().Digest)
		c.tellCluster()
		if first && !s.Controller {
			c.mandate.grant() // Whoever starts the only controller means its file to be published.
		}
		first = false
		c.snapshot.Store(s)
		hear()
		if s.Controller && s.Complete {
			settle()
		}
	})
	c.metrics, c.planner = newMetrics(c), newPlanner(c)
	config.Registerer.MustRegister(c.metrics, c.planner)

	ctx, stop := context.WithCancel(context.Background())
	c.stop = stop
	c.running.Go(func() { c.sampler.run(ctx, c.file) })
	c.running.Go(func() { config.Store.Follow(ctx, wire.DecisionsDir, c.stored.Apply) })
	c.running.Go(func() { config.Store.Follow(ctx, wire.HistoryDir, c.events.Apply) })
	c.running.Go(func() { config.Store.Follow(ctx, wire.StancesDir, c.stances.Apply) })
	c.running.Go(func() { config.Store.Follow(ctx, wire.SourcesDir, c.sources.Apply) })
	c.running.Go(func() { config.Store.Follow(ctx, wire.FileRefusedKey, c.refused.Apply) })
	c.running.Go(func() { c.compareFiles(ctx) })
	c.running.Go(func() { c.planner.run(ctx) })
	c.running.Go(func() { c.campaign(ctx) })
	return c, nil
}

// tellCluster keeps a source of signals that other clusters may share from reading their agents.
func (c *Controller) tellCluster() {
	if shared, ok := c.config.Signals.(interface{ SetCluster(id string) }); ok {
		shared.SetCluster(c.mandate.clusterID())
	}
}

// Settle waits until some controller has published, but only briefly, as etcd may be down.
func (c *Controller) Settle(ctx context.Context) {
	select {
	case <-c.settled:
	case <-time.After(2 * time.Second):
	case <-ctx.Done():
	}
}

// Reload reads the policy files now. A mistake in one is logged, and its policies stay as they were. A leader
// that was keeping another controller's policies now publishes its own, unless its only file has a mistake.
func (c *Controller) Reload() error {
	err := c.file.Reload()
	if (err == nil || !c.file.Lone()) && c.decided.Load() != nil {
		c.mandate.grant()
	}
	return err
}

// Close hands the lead to a standby, if there is one. The settings stay in etcd.
func (c *Controller) Close() {
	c.stop()
	c.running.Wait()
	c.config.Registerer.Unregister(c.metrics)
	c.config.Registerer.Unregister(c.planner)
	c.etcd.Close()
	c.fleet.Close()
	c.file.Close()
}

// campaign stands for election, leads for as long as it can, and stands again.
func (c *Controller) campaign(ctx context.Context) {
	select {
	case <-c.heard: // Leading any sooner could move a limit that a pin or a shadow should hold still.
	case <-ctx.Done():
	}
	for ctx.Err() == nil {
		term, err := c.config.Store.Campaign(ctx, c.config.ID)
		if err != nil {
			return
		}
		c.log.Info("leading", "id", c.config.ID)
		c.leading.Lock()
		err = (&leader{Controller: c, term: term}).run(ctx)
		c.leading.Unlock()
		c.decided.Store(nil)
		c.file.standIn.Store(nil)
		term.Resign()
		switch {
		case errors.Is(err, errMakingWay):
			c.log.Info(err.Error())
			await(ctx, time.After(makeWayFor))
		case ctx.Err() == nil:
			c.log.Warn("lost the lead; standing by")
		}
	}
}

// await waits for a timer or a ticker, and reports false if ctx ends first.
func await(ctx context.Context, timer <-chan time.Time) bool {
	select {
	case <-timer:
		return true
	case <-ctx.Done():
		return false
	}
}
