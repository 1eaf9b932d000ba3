package adaptive

import (
	"fmt"
	"math"
	"time"

	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
)

// Reading is the latest value of a signal.
type Reading struct {
	Value float64
	// Age is how old the newest sample behind Value is. It is not the age of the query.
	Age time.Duration
	// Window is the span that Value averages over, ending Age ago. It is zero for a gauge.
	Window time.Duration
	// Interval is the time between samples (the scrape interval), or zero if that is unknown.
	Interval time.Duration
	// Missing, when not empty, says why there is no value.
	Missing string
}

// Fault says why the reading cannot be acted on, or is empty.
func (r Reading) Fault() string {
	switch {
	case r.Missing != "":
		return r.Missing
	case math.IsNaN(r.Value) || math.IsInf(r.Value, 0):
		return "not a finite number"
	case r.Interval > 0 && r.Age > max(3*r.Interval, 10*time.Second), r.Interval == 0 && r.Age > Grace:
		return fmt.Sprintf("stale: %v old", r.Age.Round(time.Second))
	}
	return ""
}

// Input is what the law sees at one tick.
type Input struct {
	// Readings are by signal name. A signal with no entry is missing.
	Readings map[string]Reading
	Fleet    Tally
	// Override is the zero value unless one is active.
	Override wire.Override
}

// Reason is why a decision came out as it did.
type Reason string

// The reasons, a closed set.
const (
	Fixed      Reason = "fixed"      // the policy has no objectives
	Overridden Reason = "overridden" // an operator's pin or shadow is in force
	Steady     Reason = "steady"     // signals are within target, and the rate holds nothing back
	AtTarget   Reason = "at_target"  // demand is held back, and a signal has no room to spare
	Raise      Reason = "raise"      // the rate held demand back, and every signal has room
	Cut        Reason = "cut"        // a signal is over its target
	Trim       Reason = "trim"       // p99 is over its target, so the guard's budget was lowered
	Guarding   Reason = "guarding"   // the agents' guards are shedding, and need no help from the rate
	Lift       Reason = "lift"       // a rate that a signal called for is no longer needed
	Settling   Reason = "settling"   // the signals have not yet seen the last change
	AtMin      Reason = "at_min"     // a signal is over its target, but the rate is at min_rate
	AtMax      Reason = "at_max"     // demand is held back by max_rate
	NotLoad    Reason = "not_load"   // a signal is over its target, but this policy's load is not the cause
	NoData     Reason = "no_data"    // a signal is missing, so nothing is raised
	Easing     Reason = "easing"     // a signal has been missing for long: returning to the policy's rate, or to none
)

// Reasons lists every Reason.
func Reasons() []Reason {
	return []Reason{Fixed, Overridden, Steady, AtTarget, Raise, Cut, Trim, Guarding, Lift, Settling, AtMin, AtMax, NotLoad, NoData, Easing}
}

// Decision is the outcome of one tick, with what led to it.
type Decision struct {
	// Setting is what agents should enforce.
	Setting wire.Setting
	// Previous is the rate before this decision, or zero if none applied.
	Previous float64
	Reason   Reason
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
	case Fixed:
		return "The limit is fixed."
	case Overridden:
		return "An operator's override is in force, so the controller waits."
	case Steady:
		if !d.Setting.HasRate() {
			return "No rate applies: every signal is within its target."
		}
		return holding + ": demand is under the limit and every signal is within its target."
	case AtTarget, NoData:
		return fmt.Sprintf("%s: %s.", holding, signal)
	case Raise:
		return fmt.Sprintf("Raised from %s to %s: demand was held back and %s.", previous, rate, signal)
	case Cut:
		if d.Previous == 0 {
			return fmt.Sprintf("Set a limit of %s: %s.", rate, signal)
		}
		return fmt.Sprintf("Cut from %s to %s: %s.", previous, rate, signal)
	case Trim:
		return fmt.Sprintf("Trimmed the guard's latency budget to %s: %s.", Format(policy.SignalP99, time.Duration(d.Setting.Budget).Seconds()), signal)
	case Guarding:
		return fmt.Sprintf("The guard is refusing what the service cannot serve in time, with %s: %s.", limit, signal)
	case Lift:
		return fmt.Sprintf("Lifted the limit of %s, which no longer holds anything back, leaving %s.", previous, limit)
	case Settling:
		return fmt.Sprintf("%s while the signals settle: %s.", holding, signal)
	case AtMin:
		return fmt.Sprintf("At min_rate, %s, and %s.", rate, signal)
	case AtMax:
		return fmt.Sprintf("At max_rate, %s, although %s.", rate, signal)
	case NotLoad:
		return fmt.Sprintf("Not cutting the rate, because this policy's load is not the cause: %s. Something else is slow or busy, or the target is out of reach.", signal)
	case Easing:
		if p.StartRate().IsZero() {
			return fmt.Sprintf("Returning to no rate, now with %s: %s.", limit, signal)
		}
		return fmt.Sprintf("Returning to the policy's rate, now %s: %s.", rate, signal)
	}
	return "No decision has been made."
}

// Format writes a signal's value in its own unit.
func Format(signal string, value float64) string {
	switch builtin, _ := policy.FindBuiltin(signal); {
	case builtin.Unit == "s" && value < 1:
		return number(value*1000) + "ms"
	case builtin.Unit == "s":
		return number(value) + "s"
	case builtin.Unit == "%":
		return number(value*100) + "%"
	}
	return number(value)
}

func number(x float64) string {
	if math.Abs(x) >= 100 {
		return fmt.Sprintf("%.0f", x)
	}
	return fmt.Sprintf("%.3g", x)
}
