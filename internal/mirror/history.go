package mirror

import (
	"cmp"
	"slices"

	"github.com/flyball/flyball/internal/wire"
)

// Events gives the good events in a copy of wire.HistoryDir, oldest first. It goes by revision,
// since the writers' clocks may differ.
func Events(history *Dir[wire.Event]) (events []wire.Event) {
	history.mu.Lock()
	for _, v := range history.values {
		if !v.bad {
			event := *v.record
			event.Revision = v.revision
			events = append(events, event)
		}
	}
	history.mu.Unlock()
	slices.SortFunc(events, func(a, b wire.Event) int {
		return cmp.Or(cmp.Compare(a.Revision, b.Revision), cmp.Compare(a.Policy, b.Policy), cmp.Compare(a.Kind, b.Kind))
	})
	return events
}
