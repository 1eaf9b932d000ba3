package sim

import "time"

// Law is a way of limiting load: Flyball, or a rival to it.
type Law interface {
	// Start makes the limiters of every instance, for one run.
	Start(w *World) (Limiter, error)
}

// Limiter is a Law at work.
type Limiter interface {
	// Admit decides on a request.
	Admit(r *Request, now time.Duration) bool
	// Done is called when an admitted request ends, except behind a Gateway.
	// The Request is used again afterwards.
	Done(r *Request, now time.Duration)
	// Status is called each second, for the timeline.
	Status() Status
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
