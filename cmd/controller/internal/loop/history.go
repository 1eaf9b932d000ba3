package loop

import (
	"slices"

	"github.com/flyball/flyball/internal/mirror"
	"github.com/flyball/flyball/internal/wire"
)

// History returns the latest events of a policy, or of all if name is empty, oldest first.
// It never waits for etcd.
func (c *Controller) History(name string, limit int) []wire.Event {
	return latest(mirror.Events(&c.events), name, limit)
}

// latest picks from events, which it changes, as Controller.History does. A limit of 0 means all.
func latest(events []wire.Event, name string, limit int) []wire.Event {
	events = slices.DeleteFunc(events, func(e wire.Event) bool { return name != "" && e.Policy != name && e.Policy != wire.All })
	if limit > 0 {
		events = events[max(0, len(events)-limit):]
	}
	return append([]wire.Event{}, events...) // an empty list in JSON, not null
}
