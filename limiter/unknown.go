package limiter

import (
	"strings"
	"sync/atomic"
	"unicode"
	"unicode/utf8"
)

const (
	// otherPlans stands for the unknown plans that are not counted by name.
	otherPlans = "(other)"
	// Only so many unknown plans, with names so short, are counted apart, since each becomes a label.
	namedUnknowns, longestUnknown = 10, 24
)

// unknownPlans counts the requests that name a plan which does not exist. It is safe for concurrent use.
type unknownPlans struct {
	named [namedUnknowns]atomic.Pointer[unknownPlan]
	other atomic.Uint64
}

type unknownPlan struct {
	name     string
	requests atomic.Uint64
}

func (u *unknownPlans) count(name string) {
	for i := range u.named {
		plan := u.named[i].Load()
		if plan == nil {
			if len(name) > longestUnknown || strings.ContainsFunc(name, unfitForLabel) {
				break
			}
			u.named[i].CompareAndSwap(nil, &unknownPlan{name: strings.Clone(name)})
			plan = u.named[i].Load()
		}
		if plan.name == name {
			plan.requests.Add(1)
			return
		}
	}
	u.other.Add(1)
}

func unfitForLabel(r rune) bool { return r == '(' || r == utf8.RuneError || !unicode.IsPrint(r) }

// UnknownPlans gives how many requests have named each plan that did not exist.
func (l *Limiter) UnknownPlans() map[string]uint64 {
	counts := map[string]uint64{otherPlans: l.unknown.other.Load()}
	for i := range l.unknown.named {
		if plan := l.unknown.named[i].Load(); plan != nil {
			counts[plan.name] = plan.requests.Load()
		}
	}
	return counts
}
