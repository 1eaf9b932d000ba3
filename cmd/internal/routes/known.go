package routes

import (
	"fmt"

	"github.com/flyball/flyball/internal/strictyaml"
	"github.com/flyball/flyball/policy"
)

// mostListed is how many unknown names are reported one by one. It bounds the message, and the work:
// each suggestion searches every policy.
const mostListed = 10

// Known checks names against the policies that exist. Nil takes any name.
type Known struct {
	source  string
	names   []string
	exists  map[string]bool
	unknown int
}

// NewKnown is for one round of checks. source says where the policies are from.
func NewKnown(source string, policies []policy.Policy) *Known {
	k := &Known{source: source, exists: make(map[string]bool, len(policies))}
	for i := range policies {
		k.names, k.exists[policies[i].Name] = append(k.names, policies[i].Name), true
	}
	return k
}

// Check refuses a name that has no policy. After the first few it only counts them, for Unlisted.
func (k *Known) Check(name string) error {
	if k == nil || k.exists[name] {
		return nil
	}
	k.unknown++
	if k.unknown > mostListed {
		return nil
	}
	return fmt.Errorf("%s has no policy %s; %s", k.source, strictyaml.Quote(name), strictyaml.Suggest(name, k.names...))
}

// Unlisted is the error for the names that Check only counted, if there were any.
func (k *Known) Unlisted() error {
	if k == nil || k.unknown <= mostListed {
		return nil
	}
	return fmt.Errorf("%d more names have no policy", k.unknown-mostListed)
}
