package guard

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Neighbours is a set of Guards whose requests may share workers. The zero value is empty.
// It is safe for concurrent use.
type Neighbours struct {
	size     atomic.Int32 // of members
	inFlight atomic.Int32 // under all of them

	mu      sync.Mutex
	members []*member
}

// member is the part of a Guard that its neighbours see.
type member struct {
	inFlight  atomic.Int32
	latency   atomic.Int64              // the last round's mean; zero until there has been one
	complaint atomic.Pointer[complaint] // the latest, until the Guard takes it
}

// complaint says that a request was late, by more than its own policy's load explains.
type complaint struct {
	admitted, made  time.Duration
	latency, target float64
	// found is how many of the neighbours' requests it found in flight. Once the complaint is
	// delivered, it is the part of those that were the accused's.
	found float64
}

func (n *Neighbours) add() *member {
	n.mu.Lock()
	defer n.mu.Unlock()
	m := &member{}
	n.members = append(n.members, m)
	n.size.Add(1)
	return m
}

func (n *Neighbours) remove(m *member) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.members = slices.DeleteFunc(n.members, func(other *member) bool { return other == m })
	n.size.Add(-1)
	n.inFlight.Add(-m.inFlight.Load())
}

// share publishes a member's number in flight, and returns that of all the others.
func (n *Neighbours) share(m *member, inFlight int) (others int32) {
	if n.size.Load() < 2 && m.inFlight.Load() == 0 {
		return 0 // a guard that is alone is spared the cost
	}
	mine := int32(inFlight)
	return n.inFlight.Add(mine-m.inFlight.Swap(mine)) - mine
}

// deliver gives a complaint to the member with the most in flight, which is the one that holds
// workers for the most time. One whose own answers are quick is not in the same queue.
func (n *Neighbours) deliver(from *member, c complaint) {
	n.mu.Lock()
	defer n.mu.Unlock()
	var heaviest *member
	var most, all int32
	for _, m := range n.members {
		if m == from {
			continue
		}
		inFlight, latency := m.inFlight.Load(), time.Duration(m.latency.Load())
		all += inFlight
		if inFlight > most && (latency == 0 || latency.Seconds() > c.target/2) {
			heaviest, most = m, inFlight
		}
	}
	if heaviest != nil {
		c.found *= float64(most) / float64(all)
		heaviest.complaint.Store(&c)
	}
}
