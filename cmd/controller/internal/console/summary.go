package console

import (
	"slices"
	"strings"

	"github.com/flyball/flyball/cmd/controller/internal/loop"
	"github.com/flyball/flyball/internal/reason"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

// state is a policy's condition in a word. The worst comes first.
type state int

const (
	overloaded state = iota
	blind
	refusing
	overridden
	healthy
	unused
	states // how many there are
)

func (s state) String() string {
	return [states]string{"Over target", "No data", "Refusing", "Overridden", "Healthy", "No agents"}[s]
}

// Slug names the state in links and in the style sheet.
func (s state) Slug() string {
	return [states]string{"over", "blind", "refusing", "overridden", "healthy", "unused"}[s]
}

// summary is a policy's status, with what the pages say about it.
type summary struct {
	loop.PolicyStatus
}

func over(s loop.SignalStatus) bool { return s.Reading != nil && *s.Reading > s.Target }

// State is the worst that applies.
func (s summary) State() state {
	for worst := range healthy {
		if s.in(worst) {
			return worst
		}
	}
	if s.Agents == 0 {
		return unused
	}
	return healthy
}

// in reports whether a state applies, even if a worse one does too.
func (s summary) in(asked state) bool {
	const noticeable = 0.005 // a smaller share of refusals would round to 0%
	switch asked {
	case overloaded:
		return slices.ContainsFunc(s.Signals, over) || s.Guard.Has(wire.GuardOutOfReach)
	case blind:
		return s.Load.Offered > 0 && slices.ContainsFunc(s.Signals, func(s loop.SignalStatus) bool { return s.Reading == nil })
	case refusing:
		return !s.Shadow && s.Refused() >= noticeable
	case overridden:
		return len(s.Overrides)+len(s.Partial) > 0
	}
	return s.State() == asked
}

// Refused is the share of the load that is refused, or in shadow would be.
func (s summary) Refused() float64 {
	if s.Load.Offered <= s.Load.Admitted {
		return 0
	}
	return 1 - s.Load.Admitted/s.Load.Offered
}

func (s summary) mostlyThrottled() bool {
	return s.Load.Throttled > 0 && s.Load.Throttled >= (s.Load.Offered-s.Load.Admitted)/2
}

// RefusedBy names what refuses the most.
func (s summary) RefusedBy() string {
	switch {
	case s.Refused() == 0:
		return "nothing is held back"
	case s.mostlyThrottled():
		return "mostly by the rate"
	case len(s.Partial) > s.CountPartial()["pin"]:
		return "perhaps by an operator's block or shed"
	case s.Guard.Has(wire.GuardNeighbour):
		return "by the guard, for a neighbour"
	case s.Budget > 0:
		return "mostly by the guard"
	}
	return "mostly by a cap or queue"
}

// badge is a word or two in the colour of a state.
type badge struct {
	Text string
	Tone state
}

// notableGuards leaves out a guard that is still overloaded or probing, but has nothing more to refuse.
func (s summary) notableGuards() []loop.GuardGroup {
	return slices.DeleteFunc(s.Guard.Notable(), func(g loop.GuardGroup) bool { return g.Routine() && s.Refused() == 0 })
}

// GuardBadges name what is notable about the policy's guards.
func (s summary) GuardBadges() (badges []badge) {
	for _, group := range s.notableGuards() {
		badges = append(badges, guardBadge(group.State, group.Reason))
	}
	return badges
}

// guardBadge gives the reason where that says more than the state does.
func guardBadge(guardState, reason string) badge {
	switch reason {
	case wire.GuardNeighbour:
		return badge{"Held for a neighbour", refusing}
	case wire.GuardOutOfReach:
		return badge{"Out of reach", overloaded}
	case wire.GuardAllStreams:
		return badge{"Streams unguarded", refusing}
	}
	word := strings.ToUpper(guardState[:1]) + guardState[1:] // a stored label is never empty
	switch guardState {
	case limiter.GuardCalm.String():
		return badge{word, healthy}
	case limiter.GuardObserving.String():
		return badge{word, overridden}
	}
	return badge{word, refusing}
}

// Sharing says whom the limit is for, or why there is none.
func (s summary) Sharing() string {
	switch instance := s.Scope == policy.Instance; {
	case s.Unlimited && s.Concurrency == 0:
		return "until a signal calls for one"
	case s.Key != "" && instance:
		return "per key, per agent"
	case s.Key != "":
		return "per key"
	case instance:
		return "per agent"
	}
	return ""
}

// Sentences give the current decision and what is notable about the guards. The first best explains any refusals.
func (s summary) Sentences() (all []string) {
	for _, group := range s.notableGuards() {
		all = append(all, group.Text)
	}
	if s.mostlyThrottled() || len(s.Overrides) > 0 {
		return slices.Insert(all, 0, s.decision())
	}
	return append(all, s.decision())
}

func (s summary) decision() string {
	switch {
	case slices.ContainsFunc(s.Overrides, func(o loop.Override) bool { return o.Shadow }):
		return "An operator has put this policy in shadow, so nothing is refused."
	case len(s.Overrides) > 0:
		return "An operator's pin holds the limit at " + s.Overrides[0].Pin.String() + "."
	case s.Decision.Text == "" || s.Decision.Reason == reason.Overridden: // the override has ended since that decision
		return "Waiting for a decision."
	}
	return s.Decision.Text
}
