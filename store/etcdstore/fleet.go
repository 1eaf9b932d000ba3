package etcdstore

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/flyball/flyball/internal/mirror"
	"github.com/flyball/flyball/internal/wire"
)

// maxAgents caps the reports that a Fleet holds.
const maxAgents = 100_000

// ReadFleet gives what Fleet.Agents and Fleet.Lost would, once.
func (s *Store) ReadFleet(ctx context.Context) (live []Agent, lost []string, err error) {
	listing, err := s.List(ctx, wire.AgentsDir)
	if err != nil {
		return nil, nil, err
	}
	f := &Fleet{store: s, vanished: map[string]time.Time{}}
	f.apply(listing)
	live, _ = f.Agents()
	return live, f.Lost(), nil
}

// Fleet follows the reports of all agents.
type Fleet struct {
	store   *Store
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex
	agents   map[string]Agent
	seen     map[string]bool      // the IDs that have a wire.Seen
	vanished map[string]time.Time // when each agent that had one dropped out
	contact  time.Time
}

// FollowFleet returns at once, and follows the reports until Close.
func (s *Store) FollowFleet() *Fleet {
	ctx, cancel := context.WithCancel(s.ctx)
	f := &Fleet{store: s, vanished: map[string]time.Time{}, cancel: cancel}
	f.running.Go(func() { s.Follow(ctx, wire.AgentsDir, f.apply) })
	return f
}

// Close stops following.
func (f *Fleet) Close() {
	f.cancel()
	f.running.Wait()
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

// Lost names, in order, the agents that dropped out in the last few minutes without being closed.
// Each has died, or is cut off from etcd and still enforces what it last heard.
func (f *Fleet) Lost() (ids []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for id := range f.seen {
		if _, live := f.agents[id]; !live {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// Unaccounted is Lost, plus the agents that this Fleet saw drop out and cannot tell were closed.
// An etcd that is emptied or restored loses its record of them, while they go on enforcing their shares.
func (f *Fleet) Unaccounted() []string {
	ids := f.Lost()
	f.mu.Lock()
	defer f.mu.Unlock()
	ids = slices.AppendSeq(ids, maps.Keys(f.vanished))
	slices.Sort(ids)
	return slices.Compact(ids)
}

// apply folds each agent's keys into one Agent. A part is merged into its whole record as it arrives,
// which is why this is not a mirror.Dir.
func (f *Fleet) apply(update mirror.Update) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.contact = time.Now()
	before, seenBefore := f.agents, f.seen
	if update.Whole {
		f.agents, f.seen = map[string]Agent{}, map[string]bool{}
	}
	// Callers may hold an agent's maps, so they are copied before the first part of an update changes them.
	copied := map[string]bool{}
	for _, entry := range update.Entries {
		id, suffix := splitAgentKey(entry.Key)
		isPart := strings.HasPrefix(suffix, loadsInfix) || strings.HasPrefix(suffix, guardsInfix)
		agent, live := f.agents[id]
		switch {
		case suffix == seenSuffix:
			f.seeLocked(id, entry)
		case isPart && live && !entry.Deleted:
			if !copied[id] {
				agent, copied[id] = agent.clone(), true
			}
			if err := agent.takePart(entry, suffix); err != nil {
				f.store.refuse(entry.Key, err)
			}
			f.agents[id] = agent
		case isPart:
			// A part is deleted only when its whole record is replaced or deleted, which has an entry of its own.
		case entry.Deleted && suffix != "" && agent.Revision > 0:
			// A receipt or guards lapsed while the report lives on under a new lease. The agent will write them again.
		case entry.Deleted:
			if live && f.seen[id] { // an agent that is closed deletes its mark first
				f.vanishLocked(id)
			}
			delete(f.agents, id)
			delete(copied, id)
		default:
			f.takeLocked(entry, before)
			delete(copied, id)
		}
	}
	if update.Whole {
		for id := range before {
			if seenBefore[id] {
				f.vanishLocked(id)
			}
		}
	}
	maps.DeleteFunc(f.vanished, func(id string, at time.Time) bool {
		_, live := f.agents[id]
		return live || f.contact.Sub(at) > lostFor
	})
}

func (f *Fleet) vanishLocked(id string) {
	if len(f.vanished) < maxAgents {
		f.vanished[id] = f.contact
	}
}

func (f *Fleet) seeLocked(id string, entry mirror.Entry) {
	if entry.Deleted {
		delete(f.seen, id)
	} else if len(f.seen) < maxAgents {
		f.seen[id] = true
	}
}

// takeLocked applies a whole record. If that is bad, an agent that was known before stays as it was.
func (f *Fleet) takeLocked(entry mirror.Entry, before map[string]Agent) {
	id, suffix := splitAgentKey(entry.Key)
	agent, known := f.agents[id]
	if !known {
		agent, known = before[id]
	}
	if !known && len(f.agents) >= maxAgents {
		return
	}
	err := agent.take(entry, suffix)
	if err != nil {
		f.store.refuse(entry.Key, err)
	}
	agent.ID = id
	if known || err == nil {
		f.agents[id] = agent
	}
}

// splitAgentKey gives the suffix of a report's key as empty.
func splitAgentKey(key string) (id, suffix string) {
	key = strings.TrimPrefix(key, wire.AgentsDir)
	id, _, _ = strings.Cut(key, "/")
	return id, key[len(id):]
}
