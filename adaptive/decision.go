package adaptive

import (
	"fmt"
	"time"

	"github.com/flyball/flyball/internal/builtin"
	"github.com/flyball/flyball/internal/reason"
	"github.com/flyball/flyball/internal/wire"
)

// Decision is the outcome of one tick, with what led to it.
type Decision struct {
	// Setting is what agents should enforce.
	Setting wire.Setting
	// Previous is the rate before this decision, or zero if none applied.
	Previous float64
	Reason   reason.Reason
	// Signal names the signal that decided, if one did, and Reading and Target are its own.
	Signal  string
	Reading Reading
	Target  float64
}

// String explains the decision in a sentence.
func (d Decision) String() string {
	p := &d.Setting.Policy
	rate, previous := p.StartRate().Restate(d.Setting.Rate), p.StartRate().Restate(d.Previous)
	holding, limit := fmt.Sprintf("Holding at %s", rate), fmt.Sprintf("a limit of %s", rate)
	if !d.Setting.HasRate() {
		holding, limit = "No rate applies", "no limit on the rate"
	}
	signal := fmt.Sprintf("%s is %s against a target of %s", d.Signal, Format(d.Signal, d.Reading.Value), Format(d.Signal, d.Target))
	if d.Reading.Missing != "" {
		signal = fmt.Sprintf("%s has no reading (%s)", d.Signal, d.Reading.Missing)
	}
	switch d.Reason {
	case reason.Fixed:
		return "The limit is fixed."
	case reason.Overridden:
		return "An operator's override is in force, so the controller waits."
	case reason.Steady:
		if !d.Setting.HasRate() {
			return "No rate applies: every signal is within its target."
		}
		return holding + ": demand is under the limit and every signal is within its target."
	case reason.AtTarget, reason.NoData:
		return fmt.Sprintf("%s: %s.", holding, signal)
	case reason.Raise:
		return fmt.Sprintf("Raised from %s to %s: demand was held back and %s.", previous, rate, signal)
	case reason.Cut:
		if d.Previous == 0 {
			return fmt.Sprintf("Set a limit of %s: %s.", rate, signal)
		}
		return fmt.Sprintf("Cut from %s to %s: %s.", previous, rate, signal)
	case reason.Trim:
		return fmt.Sprintf("Trimmed the guard's latency budget to %s: %s.", Format(builtin.P99, time.Duration(d.Setting.Budget).Seconds()), signal)
	case reason.Guarding:
		return fmt.Sprintf("The guard is refusing what the service cannot serve in time, with %s: %s.", limit, signal)
	case reason.Lift:
		return fmt.Sprintf("Lifted the limit of %s, which no longer holds anything back, leaving %s.", previous, limit)
	case reason.Settling:
		return fmt.Sprintf("%s while the signals settle: %s.", holding, signal)
	case reason.AtMin:
		return fmt.Sprintf("At min_rate, %s, and %s.", rate, signal)
	case reason.AtMax:
		return fmt.Sprintf("At max_rate, %s, although %s.", rate, signal)
	case reason.NotLoad:
		return fmt.Sprintf("Not cutting the rate, because this policy's load is not the cause: %s. Something else is slow or busy, or the target is out of reach.", signal)
	case reason.Easing:
		if p.StartRate().IsZero() {
			return fmt.Sprintf("Returning to no rate, now with %s: %s.", limit, signal)
		}
		return fmt.Sprintf("Returning to the policy's rate, now %s: %s.", rate, signal)
	}
	return "No decision has been made."
}
