// Package sim runs the shipped limiter and law on virtual time.
package sim

import (
	"context"
	"errors"
	"time"

	"github.com/flyball/flyball/policy"
)

// Options are the choices of one run.
type Options struct {
	Seed uint64
	// Points is the most points in the timeline. Zero leaves it out.
	Points int
	// Progress, when set, is told the virtual time now and then.
	Progress func(now time.Duration)
}

// Flyball is the shipped law.
type Flyball struct {
	// Policy defaults to the scenario's.
	Policy *policy.Policy
}

// Start implements Law.
func (Flyball) Start(*World) (Limiter, error) { return nil, errors.ErrUnsupported }

// Unlimited admits everything.
type Unlimited struct{ Flyball }

// World is a run in progress.
type World struct{}

// Request is one attempt.
type Request struct{}

// Run simulates one law in one scenario.
func Run(context.Context, *Scenario, Law, Options) (*Result, error) {
	return nil, errors.ErrUnsupported
}

// Clairvoyant is the reference for lost goodput.
func Clairvoyant(context.Context, *Scenario, Options) (*Result, error) {
	return nil, errors.ErrUnsupported
}
