package wire

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/flyball/flyball/internal/keyid"
	"github.com/flyball/flyball/internal/strictyaml"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

// Override is an operator's command for one policy. It beats the setting until it expires.
type Override struct {
	// Pin, when set, replaces the rate: the policy's, or else that of the key.
	Pin policy.Rate `json:"pin,omitzero"`
	// Shadow stops all refusals, also those of other overrides.
	Shadow bool `json:"shadow,omitzero"`
	// Block refuses every request of the key.
	Block bool `json:"block,omitzero"`
	// ShedBelow names a priority. Every request of a lower one is refused.
	ShedBelow string `json:"shed_below,omitzero"`
	// KeyID, when set, confines the override to one key, and Mask is how MaskKey shows that.
	KeyID keyid.ID `json:"key_id,omitzero"`
	Mask  string   `json:"key,omitzero"`

	Expires time.Time `json:"expires"`
	By      string    `json:"by,omitzero"`
	Why     string    `json:"why,omitzero"`
}

// SetKey confines the override to one key of a policy, spelt as its requests spell it.
func (o *Override) SetKey(name, key string) { o.KeyID, o.Mask = keyid.Of(name, key), MaskKey(key) }

// Shown is the override without its KeyID, from which a short key could be guessed.
func (o Override) Shown() Override {
	o.KeyID = keyid.ID{}
	return o
}

// ForKey reports whether the override is confined to one key.
func (o Override) ForKey() bool { return o.KeyID != keyid.ID{} }

// Partial reports whether the override is for only some of a policy's requests, and leaves its limit alone.
func (o Override) Partial() bool { return o.ForKey() || o.ShedBelow != "" }

// Active reports whether the override is in force. The zero Override never is.
func (o Override) Active(now time.Time) bool { return now.Before(o.Expires) }

// Command names the operator's command that makes such an override.
func (o Override) Command() string {
	switch {
	case o.Block:
		return "block"
	case o.ShedBelow != "":
		return "shed"
	case o.Shadow && o.Pin.IsZero():
		return "shadow"
	}
	return "pin"
}

// Describe says what the override does, as the start of a sentence.
func (o Override) Describe() string {
	switch {
	case o.Block:
		return "Blocked " + o.Mask
	case o.ShedBelow != "":
		return "Shedding below " + o.ShedBelow + " priority"
	case o.Pin.IsZero():
		return "In shadow"
	case o.Mask != "":
		return "Pinned " + o.Mask + " at " + o.Pin.String()
	}
	return "Pinned at " + o.Pin.String()
}

func (o Override) format() format { return format{name: "override", newest: 2, needs2: o.Partial()} }

func (o Override) validate() error {
	var problems strictyaml.Problems
	_, isPriority := limiter.ParsePriority(o.ShedBelow)
	switch pinned := !o.Pin.IsZero(); {
	case o.ForKey():
		if o.Block == pinned || o.Shadow || o.ShedBelow != "" || len(o.Mask) > maxMaskBytes {
			problems.Add("key_id", "needs a masked key and either pin or block, and nothing else")
		}
	case o.Block || o.Mask != "":
		problems.Add("key_id", "is required")
	case o.ShedBelow != "":
		if !isPriority || pinned || o.Shadow {
			problems.Add("shed_below", "must be a priority, with no pin or shadow")
		}
	case !pinned && !o.Shadow:
		problems.Add("", "needs pin or shadow")
	}
	if o.Expires.IsZero() {
		problems.Add("expires", "is required")
	}
	return problems.Err()
}

const (
	// All stands for a policy's name in a shadow that covers every policy, present and future.
	All = "*"
	// KeySlots starts the slot of each override for one key, so that etcd can count them. No policy's name has a colon.
	KeySlots = "key:"
	// MaxKeyOverrides caps those, since every agent holds them all, and works through them at each change.
	MaxKeyOverrides = 1000
)

// Overrides holds overrides by slot. Each command has a slot of its own for each policy or key, so
// that they begin and end independently.
type Overrides map[string]*Override

// PinSlot is where a policy's pin is kept.
func PinSlot(name string) string { return name }

// ShadowSlot is where the shadow of a policy, or of All, is kept.
func ShadowSlot(name string) string { return name + "/shadow" }

// Slot is where this override of a policy belongs.
func (o Override) Slot(name string) string {
	switch command := o.Command(); {
	case o.ForKey():
		return KeySlots + name + "/" + command + "/" + o.KeyID.String()
	case command != "pin":
		return name + "/" + command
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

// Effect is what the overrides in force do to the whole of a policy together. Only its Pin and Shadow are set.
func (all Overrides) Effect(name string, now time.Time) (effect Override) {
	if len(all) == 0 {
		return effect
	}
	if o := all.Active(PinSlot(name), now); o != nil && !o.Partial() {
		effect.Pin, effect.Shadow = o.Pin, o.Shadow
	}
	effect.Shadow = effect.Shadow || all.Active(ShadowSlot(name), now) != nil || all.Active(ShadowSlot(All), now) != nil
	return effect
}

// Partial gives the Partial overrides in force, by policy name: any shed, then the blocks, then the pins.
func (all Overrides) Partial(now time.Time) map[string][]*Override {
	byName := map[string][]*Override{}
	for _, slot := range slices.Sorted(maps.Keys(all)) {
		if o := all[slot]; o.Partial() && o.Active(now) {
			name, _, _ := strings.Cut(strings.TrimPrefix(slot, KeySlots), "/")
			if o.ForKey() {
				byName[name] = append(byName[name], o)
			} else {
				byName[name] = slices.Insert(byName[name], 0, o)
			}
		}
	}
	return byName
}

// Impose adds a policy's Partial overrides to the params that its setting gave. A block beats a pin.
func Impose(params *limiter.Params, p *policy.Policy, overrides []*Override) {
	rules := map[keyid.ID]limiter.Rule{}
	for _, o := range overrides {
		_, taken := rules[o.KeyID]
		switch rate := o.Pin.PerSecond(); {
		case !o.ForKey():
			below, _ := limiter.ParsePriority(o.ShedBelow)
			params.ShedBelow = &below
		case p.Key.IsZero(): // it has been edited since
		case rate == 0:
			rules[o.KeyID] = limiter.Rule{}
		case !taken:
			// A key's count outlasts its pin only if they share a window.
			rules[o.KeyID] = newRule(p, rate, bucketSize(p, 0, o.Pin, rate), cmp.Or(p.Rate, o.Pin).Period)
		}
	}
	params.Overrides = keyid.NewMap(p.Name, rules)
}
