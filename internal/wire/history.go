package wire

import "time"

// MaxEvents is how many events of each kind the history keeps, so that no kind crowds out another.
const MaxEvents = 1000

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
	// Action is an operator's command, such as pin, unblock or reset; added, changed or removed; or a decision's reason.
	Action  string    `json:"action"`
	Text    string    `json:"text"`
	By      string    `json:"by,omitzero"`
	Why     string    `json:"why,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
	// Revision is the one at which etcd stored the event. It is set on reading.
	Revision int64 `json:"revision,omitzero"`
}

func (Event) format() format { return format{name: "event", newest: 1, lenient: true} }
