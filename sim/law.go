package sim

import "time"

// Law is a way of limiting load: Flyball, or one of package rival's.
type Law interface {
	// Start makes the limiters of the whole fleet, for one run.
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

// Status is how a Limiter stands. The fields are those of Point.
type Status struct {
	Limit, InFlightCap, Budget float64
	Reason, Signal             string
}
