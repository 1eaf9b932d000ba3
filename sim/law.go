package sim

import (
	"time"

	"github.com/flyball/flyball/internal/planning"
	"github.com/flyball/flyball/policy"
)

// Law is a way of limiting load: Flyball, or a rival to it.
type Law interface {
	// Start makes the limiters of every instance, for one run.
	Start(w *World) (Limiter, error)
}

// Limiter is a Law at work.
type Limiter interface {
	// Admit decides on a request.
	Admit(r *Request, now time.Duration) bool
	// Done is called when an admitted request ends, except in a Gateway scenario.
	// The Request is used again afterwards.
	Done(r *Request, now time.Duration)
	// Status is called each second, for the timeline.
	Status() Status
}

// embedded is a Limiter that runs inside the handlers, with a policy for each endpoint, as Flyball does.
// Any other stands before all the endpoints of an instance, and sees only Admit and Done.
type embedded interface {
	// pause and resume surround a wait for the request's client.
	pause(r *Request)
	resume(r *Request, waited time.Duration)
	// yields says whether an admitted request goes to the back of the run queue.
	yields(r *Request) bool
	yielded(r *Request, waited time.Duration)
	setMode(e *endpoint, mode policy.Mode)
	statusOf(e *endpoint) Status
	// restart gives an instance new agents, and demand serves World.Demand.
	restart(instance int)
	demand() planning.Demand
}

// Status is how a Limiter stands. The fields are those of Point.
type Status struct {
	Limit, InFlightCap, Budget float64
	Reason, Signal             string
	Guard, GuardReason         string
	// Acted says that the decision changed something, so a long stretch should keep its Reason.
	Acted bool
}

// Unlimited is the Law that admits everything.
type Unlimited struct{}

// Start implements Law.
func (u Unlimited) Start(*World) (Limiter, error) { return u, nil }

// Admit implements Limiter.
func (Unlimited) Admit(*Request, time.Duration) bool { return true }

// Done implements Limiter.
func (Unlimited) Done(*Request, time.Duration) {}

// Status implements Limiter.
func (Unlimited) Status() Status { return Status{} }
