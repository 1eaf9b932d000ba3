package rate

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// Algorithm names a way of enforcing a rate. The empty value is TokenBucket.
type Algorithm string

// The algorithms. docs/policies.md gives the bound that each one keeps.
const (
	TokenBucket   Algorithm = "token_bucket"   // admits Burst at once, then Rate
	LeakyBucket   Algorithm = "leaky_bucket"   // spaces requests 1/Rate apart; Burst may be waiting their turn
	FixedWindow   Algorithm = "fixed_window"   // admits Rate x Window in each window, aligned to time zero
	SlidingWindow Algorithm = "sliding_window" // as FixedWindow, less the fading count of the window before
)

// Algorithms lists those that a Rule, and so a policy file, may name.
func Algorithms() []Algorithm {
	return []Algorithm{TokenBucket, LeakyBucket, FixedWindow, SlidingWindow}
}

// Windowed reports whether the algorithm counts in windows, and so has no burst.
func (a Algorithm) Windowed() bool { return a == FixedWindow || a == SlidingWindow }

// MaxAmount bounds every rate, burst and cost, so that adding one to a count always changes it.
const MaxAmount = 1e15

// Rule is one rate and how it is enforced. The zero Rule refuses everything.
type Rule struct {
	Algorithm Algorithm
	// Unlimited admits everything; the other fields are then ignored.
	Unlimited bool
	// Rate is cost units per second. Zero refuses everything, whatever Burst is.
	Rate float64
	// Burst is the size of a token or leaky bucket.
	Burst float64
	// Window is the length of a fixed or sliding window.
	Window time.Duration
	// Zone, if set, is where a fixed window of a Day or a Month begins.
	Zone *time.Location
	// MaxCost, when above Capacity, lets a request that large overdraw a full allowance.
	// An agent holding a small share of a fleet's burst would otherwise never admit it.
	MaxCost float64
}

// Capacity is the most that an unused allowance holds.
func (r *Rule) Capacity() float64 {
	if r.Algorithm.Windowed() {
		// Rate came from dividing a count by the window, so 100/m must not come back as 99.999...
		return math.Round(r.Rate*r.Window.Seconds()*1e6) / 1e6
	}
	return r.Burst
}

// Calendar reports whether the rule's windows are months or local days, which differ in length.
func (r *Rule) Calendar() bool {
	return r.Algorithm == FixedWindow && (r.Window == Month || r.Window == Day && r.Zone != nil)
}

// Validate says what is wrong with r, if anything is.
func (r *Rule) Validate() error {
	switch {
	case r.Unlimited:
		return nil
	case !ValidAmount(r.Rate):
		return fmt.Errorf("rate %v is not between 0 and %g", r.Rate, MaxAmount)
	case !ValidAmount(r.Capacity()) || !ValidAmount(r.MaxCost):
		return fmt.Errorf("burst, window count or largest cost is not between 0 and %g", MaxAmount)
	case r.Algorithm.Windowed() && r.Window < time.Millisecond:
		return fmt.Errorf("window %v is shorter than 1ms", r.Window)
	case r.Algorithm != "" && !slices.Contains(Algorithms(), r.Algorithm):
		return fmt.Errorf("unknown algorithm %q", r.Algorithm)
	}
	return nil
}

// ValidAmount reports whether x can be a rate, burst or cost: not NaN, negative or above MaxAmount.
func ValidAmount(x float64) bool { return x >= 0 && x <= MaxAmount }
