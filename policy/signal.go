package policy

import (
	"slices"
	"time"

	"github.com/flyball/flyball/internal/builtin"
)

// Signal is a number to be kept at or under its target.
type Signal struct {
	Name string `json:"name"`
	// Query is PromQL. It is empty for the built-in signals.
	Query  string  `json:"query,omitzero"`
	Target float64 `json:"target"`
}

// Signals lists every signal that the policy watches, the built-in ones first.
func (p *Policy) Signals() []Signal {
	if p.Adapt == nil {
		return nil
	}
	return append(p.Adapt.builtins(), p.Adapt.Signals...)
}

// builtins lists the built-in signals that have a target.
func (a *Adapt) builtins() []Signal {
	all := []Signal{
		{Name: builtin.P99, Target: time.Duration(a.P99).Seconds()},
		{Name: builtin.FirstToken, Target: time.Duration(a.FirstToken).Seconds()},
		{Name: builtin.CPU, Target: a.CPU},
		{Name: builtin.Queue, Target: a.Queue},
	}
	return slices.DeleteFunc(all, func(s Signal) bool { return s.Target == 0 })
}
