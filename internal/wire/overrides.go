package wire

import (
	"time"

	"github.com/flyball/flyball/internal/strictyaml"
	"github.com/flyball/flyball/policy"
)

// Override is an operator's command for one policy. It beats the setting until it expires.
type Override struct {
	// Pin, when set, replaces the rate.
	Pin policy.Rate `json:"pin,omitzero"`
	// Shadow stops all refusals.
	Shadow  bool      `json:"shadow,omitzero"`
	Expires time.Time `json:"expires"`
	By      string    `json:"by,omitzero"`
	Why     string    `json:"why,omitzero"`
}

// Active reports whether the override is in force. The zero Override never is.
func (o Override) Active(now time.Time) bool { return now.Before(o.Expires) }

func (Override) format() format { return format{name: "override", newest: 2} }

func (o Override) validate() error {
	var problems strictyaml.Problems
	if o.Pin.IsZero() && !o.Shadow {
		problems.Add("", "needs pin or shadow")
	}
	if o.Expires.IsZero() {
		problems.Add("expires", "is required")
	}
	return problems.Err()
}

// All stands for a policy's name in a shadow that covers every policy, present and future.
const All = "*"

// Overrides holds overrides by slot. A policy's pin and its shadow have a slot each, so that they
// begin and end independently.
type Overrides map[string]*Override

// PinSlot is where a policy's pin is kept.
func PinSlot(name string) string { return name }

// ShadowSlot is where the shadow of a policy, or of All, is kept.
func ShadowSlot(name string) string { return name + "/shadow" }

// Slot is where this override of a policy belongs.
func (o Override) Slot(name string) string {
	if o.Pin.IsZero() {
		return ShadowSlot(name)
	}
	return PinSlot(name)
}

// Active returns the override in a slot, or nil unless there is one in force.
func (all Overrides) Active(slot string, now time.Time) *Override {
	if o := all[slot]; o != nil && o.Active(now) {
		return o
	}
	return nil
}

// Effect is what the overrides in force do to a policy together. Only its Pin and Shadow are set.
func (all Overrides) Effect(name string, now time.Time) (effect Override) {
	if len(all) == 0 {
		return effect
	}
	if o := all.Active(PinSlot(name), now); o != nil {
		effect.Pin, effect.Shadow = o.Pin, o.Shadow
	}
	effect.Shadow = effect.Shadow || all.Active(ShadowSlot(name), now) != nil || all.Active(ShadowSlot(All), now) != nil
	return effect
}
