package adaptive

import (
	"reflect"
	"time"

	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
)

// Tick is how often a Controller is stepped. The law's steps are per second, so a different tick
// changes only how promptly it acts.
const Tick = time.Second

// Controller is the controller's side of one policy: it takes the census and runs the law.
// It lasts for one leader's term. It is not safe for concurrent use.
type Controller struct {
	published *wire.Setting // what the first step resumes from, if anything
	origin    time.Time     // of the first step

	policy *policy.Policy // as of the last step
	start  wire.Setting   // what that policy has before any decision
	books  *books
	law    *law
}

// Input is all that a Controller needs to know at one tick.
type Input struct {
	// Policy is the one in force. To edit it, pass another: the Controller keeps the pointer.
	Policy *policy.Policy
	// Readings are by signal name. A signal with no entry is missing.
	Readings map[string]Reading
	// Override is the zero value unless one is active.
	Override wire.Override

	// Entries has the latest report of each agent that uses the policy.
	Entries []Entry
	// Live counts the agents in etcd, whether or not they use the policy.
	Live int
	// Lost names, in order, the agents that have dropped out without being closed.
	Lost []string
	// Outdated says that the three fields above may lag behind etcd, and so must not be counted.
	Outdated bool
}

// Entry is one agent's report on one policy, and the etcd revision at which it was stored.
type Entry struct {
	Agent    string
	Load     wire.Load
	Revision int64
}

// NewController resumes from the setting that was last published, by this controller or another.
// If there is none, pass nil.
func NewController(published *wire.Setting) *Controller {
	c := &Controller{published: published, books: openBooks(wire.Census{})}
	if published != nil {
		c.books = openBooks(published.Census)
	}
	return c
}

// Step makes one decision. The caller publishes its Setting, if that differs from the one before.
func (c *Controller) Step(in Input, now time.Time) Decision {
	c.follow(in.Policy, now)
	// Without current reports the last census stands. An empty one would hand every agent the whole rate.
	fleet := tally{census: c.books.census}
	if !in.Outdated {
		fleet = c.books.count(&c.start, &in, time.Duration(now.UnixNano()))
	}
	return c.law.step(evidence{readings: in.Readings, fleet: fleet, override: in.Override}, now.Sub(c.origin))
}

// follow starts the law at the first step, and afterwards tells it of any edit.
func (c *Controller) follow(p *policy.Policy, now time.Time) {
	switch {
	case p == c.policy:
		return
	case c.law == nil:
		c.law, c.origin = newLaw(*p, c.published), now
	case !reflect.DeepEqual(p, c.policy):
		c.law.update(*p)
	}
	c.policy, c.start = p, wire.Start(*p)
}
