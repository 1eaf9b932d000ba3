package loop

import (
	"maps"
	"slices"
	"sync"

	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/store/etcdstore"
)

// Event is one entry in the history.
type Event = wire.Event

// History returns the latest events of a policy, or of all if name is empty, oldest first.
// It never waits for etcd.
func (c *Controller) History(name string, limit int) []Event {
	return latest(c.events.all(), name, limit)
}

// latest picks from events, which it changes, as Controller.History does. A limit of 0 means all.
func latest(events []Event, name string, limit int) []Event {
	events = slices.DeleteFunc(events, func(e Event) bool { return name != "" && e.Policy != name && e.Policy != wire.All })
	if limit > 0 {
		events = events[max(0, len(events)-limit):]
	}
	return append([]Event{}, events...) // an empty list in JSON, not null
}

// storedEvents mirrors the history in etcd, which bounds it.
type storedEvents struct {
	mu    sync.Mutex
	byKey map[string]Event
}

func (s *storedEvents) apply(batch etcdstore.Batch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if batch.Whole {
		s.byKey = map[string]Event{}
	}
	for _, entry := range batch.Entries {
		delete(s.byKey, entry.Key)
		if event, err := etcdstore.DecodeEvent(entry); err == nil && !entry.Deleted {
			s.byKey[entry.Key] = event
		}
	}
}

func (s *storedEvents) all() []Event {
	s.mu.Lock()
	events := slices.Collect(maps.Values(s.byKey))
	s.mu.Unlock()
	wire.SortEvents(events)
	return events
}
