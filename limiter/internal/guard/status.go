package guard

import "time"

// State is what a Guard is doing.
type State uint8

// The states.
const (
	// Calm refuses only a queue so long that the next request would miss the target.
	Calm State = iota
	// Overloaded keeps the shortest queue that keeps the service busy.
	Overloaded
	// Probing holds the cap under the knee for a moment, to measure latency with no queue.
	Probing
	// Observing is shadow mode. Refusals have no effect there, so the guard never tightens or probes.
	Observing

	// States is the number of values above.
	States = int(Observing) + 1
)

func (s State) String() string {
	if int(s) >= States {
		return "unknown"
	}
	return [States]string{"calm", "overloaded", "probing", "observing"}[s]
}

// Reason says why the cap is where it is.
type Reason uint8

// The reasons. Explain gives the meaning of each.
const (
	Headroom Reason = iota
	Queueing
	Starved
	Late
	Probe
	Neighbour
	OutOfReach
	Shadow
	Full

	// Reasons is the number of values above.
	Reasons = int(Full) + 1
)

func (r Reason) words() (label, sentence string) {
	switch r {
	case Headroom:
		return "headroom", "The cap leaves room for any burst that can be answered in time."
	case Queueing:
		return "queueing", "More is offered than the service can finish, so the cap keeps the queue short."
	case Starved:
		return "starved", "The cap was raised, because requests were refused while the service had room."
	case Late:
		return "late", "The cap is as high as it can be with the slowest requests still in time."
	case Probe:
		return "probe", "The cap is lowered for a moment, to measure latency with no queue."
	case Neighbour:
		return "neighbour", "The cap is held down, because this policy's requests were delaying another's."
	case OutOfReach:
		return "out_of_reach", "Requests miss the target even with no queue, and refusing them would not help."
	case Shadow:
		return "shadow", "The policy is in shadow mode, so the cap only counts what it would refuse."
	case Full:
		return "full", "The cap is as many streams as the server can hold without making the next one wait."
	}
	return "unknown", ""
}

// String is a label for metrics and records.
func (r Reason) String() string {
	label, _ := r.words()
	return label
}

// Explain is a sentence for an operator.
func (r Reason) Explain() string {
	_, sentence := r.words()
	return sentence
}

// Status is how a Guard stands. It is the zero value for a policy with no guard.
type Status struct {
	State  State
	Reason Reason
	// Cap is how many requests may be in flight. It is positive whenever there is a guard.
	Cap float64
	// Baseline is the mean latency of a request that meets no queue, or zero until that is known.
	Baseline time.Duration
}
