package etcdstore

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/flyball/flyball/policy"
)

// maxAgents caps the reports that a Fleet holds.
const maxAgents = 100_000

// Agent is a live agent and its latest report, which must not be changed.
type Agent struct {
	ID       string
	Report   policy.Report
	Revision int64
}

// Fleet follows the reports of all agents.
type Fleet struct {
	store  *Store
	cancel context.CancelFunc
	done   chan struct{}

	mu      sync.Mutex
	agents  map[string]Agent
	contact time.Time
}

// FollowFleet returns at once, and follows the reports until Close.
func (s *Store) FollowFleet() *Fleet {
	ctx, cancel := context.WithCancel(s.ctx)
	f := &Fleet{store: s, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(f.done)
		s.Follow(ctx, AgentsDir, f.apply)
	}()
	return f
}

// Close stops following.
func (f *Fleet) Close() {
	f.cancel()
	<-f.done
}

// Agents lists the live agents in order of ID, so that sums over them come out the same each time.
// The list is not current before etcd has first answered, nor once it has been silent for StaleAfter.
func (f *Fleet) Agents() (agents []Agent, current bool) {
	f.mu.Lock()
	agents, current = slices.Collect(maps.Values(f.agents)), time.Since(f.contact) < StaleAfter
	f.mu.Unlock()
	slices.SortFunc(agents, func(a, b Agent) int { return strings.Compare(a.ID, b.ID) })
	return agents, current
}

func (f *Fleet) apply(batch Batch) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.contact = time.Now()
	before := f.agents
	if batch.Whole {
		f.agents = make(map[string]Agent, len(batch.Entries))
	}
	for _, entry := range batch.Entries {
		id := strings.TrimPrefix(entry.Key, AgentsDir)
		if entry.Deleted {
			delete(f.agents, id)
			continue
		}
		agent, known := before[id]
		if !known && len(f.agents) >= maxAgents {
			continue
		}
		if report, err := policy.DecodeReport(entry.Value); err != nil {
			f.store.log.Warn("refused a value in etcd", "key", f.store.prefix+entry.Key, "err", err)
		} else {
			agent, known = Agent{id, report, entry.Revision}, true
		}
		if known {
			f.agents[id] = agent
		}
	}
}
