package rank

import "strings"

// Priority orders requests under overload: lower ones are refused first.
type Priority int8

// The priorities. Values beyond either end count as that end.
const (
	Low Priority = iota - 1
	Normal
	High
	Critical

	priorities = int(Critical-Low) + 1
)

func (p Priority) index() int { return int(min(max(p, Low), Critical) - Low) }

func (p Priority) String() string {
	return [priorities]string{"low", "normal", "high", "critical"}[p.index()]
}

// ParsePriority reads a priority's name in any letter case. Anything else gives Normal and false.
func ParsePriority(name string) (Priority, bool) {
	for p := Low; p <= Critical; p++ {
		if strings.EqualFold(name, p.String()) {
			return p, true
		}
	}
	return Normal, false
}
