package strictyaml

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Problem is something wrong with one field.
type Problem struct {
	// Field is a path such as adapt.signals[1].name. It is empty for the value as a whole.
	Field   string
	Message string
}

func (p Problem) Error() string {
	if p.Field == "" {
		return p.Message
	}
	return p.Field + ": " + p.Message
}

// Problems collects what a Validate method finds.
type Problems []Problem

// Add notes a problem with a field.
func (ps *Problems) Add(field, format string, args ...any) {
	*ps = append(*ps, Problem{field, fmt.Sprintf(format, args...)})
}

// Nest adds the result of validating the value in a field.
func (ps *Problems) Nest(field string, err error) {
	var inner Problems
	if err != nil && !errors.As(err, &inner) {
		inner.Add("", "%v", err)
	}
	for _, p := range inner {
		*ps = append(*ps, Problem{join(field, p.Field), p.Message})
	}
}

// Err is nil if there are no problems.
func (ps Problems) Err() error {
	if len(ps) == 0 {
		return nil
	}
	return ps
}

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.Error()
	}
	return strings.Join(lines, "; ")
}

// Index is the path of an item in a list.
func Index(list string, i int) string { return list + "[" + strconv.Itoa(i) + "]" }

func join(outer, inner string) string {
	if outer == "" || inner == "" || inner[0] == '[' {
		return outer + inner
	}
	return outer + "." + inner
}

func parent(path string) string { return path[:max(0, strings.LastIndexAny(path, ".["))] }
