package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"os"
	"strings"
	"time"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/caps"
	"github.com/flyball/flyball/internal/seal"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/store/etcdstore"
	"github.com/flyball/flyball/watch"
)

const defaultStartTimeout = 2 * time.Second

// followEtcd waits a little for the first snapshot, so that the first request is limited.
func (a *Agent) followEtcd(ctx context.Context, cfg *Config) error {
	store, err := etcdstore.New(etcdstore.Config{
		Endpoints: cfg.Etcd, Prefix: cfg.Prefix, Logger: a.log,
		CAFile: cfg.CAFile, CertFile: cfg.CertFile, KeyFile: cfg.KeyFile,
		User: cfg.User, Password: cfg.Password, PasswordFile: cfg.PasswordFile,
	})
	if err != nil {
		return err
	}
	a.stops = append(a.stops, store.Close)
	if path := cfg.StateFile; path != "" {
		a.restore(path)
		a.run(func(ctx context.Context) { a.saveLoop(ctx, path) })
	}

	opener, err := seal.NewOpener()
	if err != nil {
		return err
	}
	a.receipt.PublicKey = opener.PublicKey()
	id, answered, asked := agentID(), make(signal, 1), make(signal, 1)
	a.registration = store.Register(id, a.reported)
	a.etcdWatcher = watch.Etcd(store, a.log, func(snapshot *wire.Snapshot) {
		a.update(func(s *sources) { s.follow(snapshot, time.Now()) })
		a.acknowledge(snapshot)
		a.saveDue.raise()
		asked.raise()
		answered.raise()
	})
	a.stops = append(a.stops, a.registration.Close, a.etcdWatcher.Close, a.handOver)
	a.run(func(ctx context.Context) { a.answerLoop(ctx, id, opener, asked) })
	if a.redis != nil {
		a.run(a.reportRedis)
	}

	ctx, cancel := context.WithTimeout(ctx, cmp.Or(cfg.StartTimeout, defaultStartTimeout))
	defer cancel()
	select {
	case <-answered:
	case <-ctx.Done():
		if known := len(a.view.Load().settings); known > 0 {
			a.log.Warn("etcd has not answered; starting on saved and local policies", "policies", known)
		} else {
			a.log.Warn("etcd has not answered and there are no other policies; admitting every request until it does")
		}
	}
	return nil
}

func (s *sources) follow(snapshot *wire.Snapshot, now time.Time) {
	s.etcd, s.cluster = snapshot, cmp.Or(snapshot.File.Cluster, s.cluster)
	if snapshot.Complete {
		// A saved setting is the last good one of a policy whose value in etcd is bad.
		kept := settings{}
		for _, name := range snapshot.Unreadable {
			if setting := s.saved.settings[name]; setting != nil {
				kept[name] = setting
			}
		}
		s.saved = view{settings: kept}
	}
	if snapshot.Controller {
		s.orphanedAt = time.Time{}
	} else if s.orphanedAt.IsZero() {
		s.orphanedAt = now
	}
}

// agentID is unique even among agents in one process, and tells an operator where to look.
func agentID() string {
	host, _ := os.Hostname()
	return cmp.Or(host, "agent") + "-" + strings.ToLower(rand.Text()[:10])
}

// report tells the controller the load on each limiter. Those with no policy yet count too, so
// that a new policy's first setting is already split.
func (a *Agent) report() {
	const longestName = 256 // more than any policy's
	a.mu.Lock()
	defer a.mu.Unlock()
	loads := make(map[string]wire.Load)
	for _, known := range []bool{true, false} {
		for _, l := range a.limiters {
			if known == (l.Policy() != nil) && len(l.name) <= longestName && len(loads) < caps.Policies {
				loads[l.name] = l.control.Report()
			}
		}
	}
	a.registration.Report(wire.Report{Loads: loads})
}

// handOver gives the controller a moment to count what this agent has used of each quota, which
// the agent that replaces it would otherwise spend again.
func (a *Agent) handOver() {
	const pause = 50 * time.Millisecond
	for end := time.Now().Add(2 * adaptive.Tick); a.claimAll() && time.Now().Before(end); {
		time.Sleep(pause)
	}
}

// claimAll reports whether a controller has yet to count any claim.
func (a *Agent) claimAll() (waiting bool) {
	changed := false
	a.mu.Lock()
	for _, l := range a.limiters {
		ready, counted := l.control.Leave(a.clock.now())
		changed, waiting = changed || ready.Report, waiting || !counted
	}
	counting := a.sources.etcd != nil && a.sources.etcd.Controller
	a.mu.Unlock()
	if changed {
		a.report()
	}
	return waiting && counting
}

// reported is called when etcd has stored a report or, with revision zero, may have lost the last one.
func (a *Agent) reported(report wire.Report, revision int64) {
	a.update(func(*sources) {
		for _, l := range a.limiters {
			if load, ok := report.Loads[l.name]; ok || revision == 0 {
				l.control.Stored(load, revision)
			}
		}
	})
}
