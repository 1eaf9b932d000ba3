package agent

import (
	"fmt"
	"maps"
	"slices"

	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
)

// PutPolicies adds to Config.Policies, replacing those of the same name, or changes nothing if any
// is invalid. What has been used of an allowance stays used. Do not change the policies afterwards.
func (a *Agent) PutPolicies(policies ...policy.Policy) error {
	if err := policy.List(policies).Validate(); err != nil {
		return fmt.Errorf("agent: policies: %w", err)
	}
	names := make(map[string]bool, len(policies))
	for i := range policies {
		names[policies[i].Name] = true
	}
	a.update(func(s *sources) {
		s.dropCode(names)
		s.code = append(s.code, policies...)
	})
	return nil
}

// RemovePolicies takes policies out of Config.Policies. For each that no other source has, it frees
// the handle and its metrics: a caller that still holds the handle keeps the last setting for good.
func (a *Agent) RemovePolicies(names ...string) {
	a.update(func(s *sources) {
		published, removed := s.published().settings, make(map[string]bool, len(names))
		for _, name := range names {
			removed[name] = s.fromCode[name] != nil
		}
		s.dropCode(removed)
		a.freeLocked(func(l *Limiter) bool { return removed[l.name] && s.file[l.name] == nil && published[l.name] == nil })
	})
}

func (s *sources) dropCode(names map[string]bool) {
	s.code = slices.DeleteFunc(s.code, func(p policy.Policy) bool { return names[p.Name] })
	s.fromCode = maps.Clone(s.fromCode) // the view shares it
	maps.DeleteFunc(s.fromCode, func(name string, _ *wire.Setting) bool { return names[name] })
}
