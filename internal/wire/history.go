package wire

import (
	"cmp"
	"slices"
	"time"
)

// EventKind sorts the history's events.
type EventKind string

// The kinds.
const (
	OverrideEvent EventKind = "override"
	PolicyEvent   EventKind = "policy"
	DecisionEvent EventKind = "decision"
)

// Event is one entry in the history. Each is a key of its own, which compaction leaves alone.
type Event struct {
	Time time.Time `json:"time"`
	Kind EventKind `json:"kind"`
	// Policy is a name, or All.
	Policy string `json:"policy"`
	// Action is pin, unpin, shadow or unshadow; added, changed or removed; or a decision's reason.
	Action  string    `json:"action"`
	Text    string    `json:"text"`
	By      string    `json:"by,omitzero"`
	Why     string    `json:"why,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
	// Revision is the one at which etcd stored the event. It is set on reading.
	Revision int64 `json:"revision,omitzero"`
}

func (Event) format() format { return format{name: "event", newest: 1, lenient: true} }

// SortEvents puts the oldest first. It goes by revision, since the writers' clocks may differ.
func SortEvents(events []Event) {
	slices.SortFunc(events, func(a, b Event) int {
		return cmp.Or(cmp.Compare(a.Revision, b.Revision), cmp.Compare(a.Policy, b.Policy), cmp.Compare(a.Kind, b.Kind))
	})
}
