package limiter

import (
	"errors"
	"fmt"
	"time"

	"github.com/flyball/flyball/internal/keyid"
	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/internal/networks"
	"github.com/flyball/flyball/internal/rate"
	"github.com/flyball/flyball/limiter/internal/keys"
)

// Rule is one rate and how it is enforced. The zero Rule refuses everything.
type Rule = rate.Rule

// Algorithm names a way of enforcing a rate. The empty value is TokenBucket.
type Algorithm = rate.Algorithm

// The algorithms. docs/policies.md gives the bound that each one keeps.
const (
	TokenBucket   = rate.TokenBucket
	LeakyBucket   = rate.LeakyBucket
	FixedWindow   = rate.FixedWindow
	SlidingWindow = rate.SlidingWindow
)

// Month is one calendar month, as the Window of a FixedWindow. It is their mean length.
const Month = rate.Month

// Params is everything that a Limiter enforces. It is replaced as a whole, by Swap.
type Params struct {
	Rule Rule

	// MaxKeys, when positive, gives each key its own allowance and caps how many are remembered.
	MaxKeys int
	// Exceptions replace Rule for single keys: an Unlimited rule exempts, the zero Rule blocks.
	Exceptions map[string]Rule
	// Networks are those of the Exceptions that are for a client's address: see KeyFor.
	Networks *networks.Set
	// KeysAreAddresses says that a key is an address or an IPv6 /64, which may lie in one of the Networks.
	KeysAreAddresses bool
	// Plans replace Rule for the requests that name them. A key has one count whatever its plan.
	Plans map[string]Plan
	// Overrides are an operator's rules for single keys, and beat both. The zero Rule blocks.
	Overrides *keyid.Map[Rule]
	// ShedBelow, if set, refuses every request of a lower priority.
	ShedBelow *Priority

	// Shared, if set, keeps the allowances in a Ledger. The rules are then those of the whole fleet.
	Shared *ledger.Sharing

	// Concurrency, when positive, is a fixed cap on requests in flight.
	Concurrency int
	// KeyConcurrency, when positive, is a cap on each key's, and the whole fleet's if Shared.
	KeyConcurrency int

	// Target, when positive, turns the guard on. It is the latency that 99% of requests should beat.
	Target time.Duration
	// FirstToken says that answers are streams, and that Target is for the time to their first content.
	FirstToken bool
	// Budget, when set and less than Target, is the latency that the guard aims to stay under instead.
	Budget time.Duration

	// QueueSize requests may each wait up to QueueTimeout instead of being refused.
	QueueSize    int
	QueueTimeout time.Duration
	// RateGatesQueue charges the rate before a request joins the queue, which then holds only
	// requests waiting for a slot. Lowering the rate shortens such a queue; it lengthens the other kind.
	RateGatesQueue bool

	// Skew is how far the wall clock has stepped ahead of the time that the Limiter is given. What must
	// line up across a fleet follows it: windows and the guard's probes. No duration depends on it.
	Skew time.Duration

	// Shadow counts refusals but admits everything.
	Shadow bool
}

func (p *Params) validate() error {
	if p.MaxKeys < 0 || p.Concurrency < 0 || p.KeyConcurrency < 0 || p.Target < 0 || p.Budget < 0 || p.QueueSize < 0 || p.QueueTimeout < 0 {
		return errors.New("limiter: counts and durations cannot be negative")
	}
	if p.capsKeys() && (p.MaxKeys == 0 || p.Concurrency > 0) {
		return errors.New("limiter: a cap for each key needs MaxKeys, and no Concurrency")
	}
	if s := p.Shared; s != nil && !(s.Share >= 0 && s.Share <= 1) {
		return fmt.Errorf("limiter: share %v is not between 0 and 1", s.Share)
	}
	for _, rule := range p.Exceptions {
		if err := rule.Validate(); err != nil {
			return fmt.Errorf("limiter: exception: %w", err)
		}
	}
	for _, rule := range p.Overrides.Values() {
		if err := rule.Validate(); err != nil {
			return fmt.Errorf("limiter: override: %w", err)
		}
	}
	if len(p.Plans)+len(p.Overrides.Values()) >= keys.MostRules {
		return fmt.Errorf("limiter: there must be fewer than %d plans and overrides", keys.MostRules)
	}
	for name, plan := range p.Plans {
		if err := plan.Rule.Validate(); err != nil {
			return fmt.Errorf("limiter: plan %s: %w", name, err)
		}
	}
	if err := p.Rule.Validate(); err != nil {
		return fmt.Errorf("limiter: %w", err)
	}
	return nil
}
