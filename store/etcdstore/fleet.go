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

// Agent is a live agent and its latest records, which must not be changed.
type Agent struct {
	ID       string
	Report   policy.Report
	Revision int64 // of the Report
	Receipt  policy.Receipt
	Guards   policy.Guards
}

// Agents lists the live agents once, in order of ID. To keep up with them, use FollowFleet.
func (s *Store) Agents(ctx context.Context) ([]Agent, error) {
	listing, err := s.List(ctx, AgentsDir)
	if err != nil {
		return nil, err
	}
	f := &Fleet{store: s}
	f.apply(listing)
	agents, _ := f.Agents()
	return agents, nil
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
		id, suffix := splitAgentKey(entry.Key)
		if entry.Deleted {
			delete(f.agents, id) // its keys share a lease
			continue
		}
		agent, known := f.agents[id]
		if !known {
			agent, known = before[id]
		}
		if !known && len(f.agents) >= maxAgents {
			continue
		}
		err := agent.take(entry, suffix)
		if err != nil {
			f.store.log.Warn("refused a value in etcd", "key", f.store.prefix+entry.Key, "err", err)
		}
		if agent.ID = id; known || err == nil {
			f.agents[id] = agent
		}
	}
}

// splitAgentKey gives the suffix of a report's key as empty.
func splitAgentKey(key string) (id, suffix string) {
	key = strings.TrimPrefix(key, AgentsDir)
	for _, suffix := range []string{receiptSuffix, guardsSuffix} {
		if id, found := strings.CutSuffix(key, suffix); found {
			return id, suffix
		}
	}
	return key, ""
}

// take leaves the agent as it was if the entry is bad.
func (a *Agent) take(entry Entry, suffix string) (err error) {
	next := *a
	switch suffix {
	case receiptSuffix:
		next.Receipt, err = policy.DecodeReceipt(entry.Value)
	case guardsSuffix:
		next.Guards, err = policy.DecodeGuards(entry.Value)
	default:
		next.Report, err = policy.DecodeReport(entry.Value)
		next.Revision = entry.Revision
	}
	if err == nil {
		*a = next
	}
	return err
}
