package reason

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

// All lists every Reason.
func All() []Reason {
	return []Reason{Fixed, Overridden, Steady, AtTarget, Raise, Cut, Trim, Guarding, Lift, Settling, AtMin, AtMax, NotLoad, NoData, Easing}
}
