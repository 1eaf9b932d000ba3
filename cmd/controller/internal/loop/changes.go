package loop

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
)

// Change is how one policy differs between two sets.
type Change struct {
	Policy string
	// Action is added, changed or removed.
	Action string
	// Fields has a phrase for each field that differs. Exceptions' keys are masked.
	Fields []string
}

// Changes compares the policies of two sets of settings, in order of name.
func Changes(before, after map[string]*wire.Setting) (changes []Change) {
	for _, name := range keysOfBoth(before, after) {
		switch was, is := before[name], after[name]; {
		case was == is:
		case was == nil:
			changes = append(changes, Change{name, "added", compare(nil, fields(is.Policy))})
		case is == nil:
			changes = append(changes, Change{Policy: name, Action: "removed"})
		case !reflect.DeepEqual(was.Policy, is.Policy):
			if differences := compare(fields(was.Policy), fields(is.Policy)); len(differences) > 0 {
				changes = append(changes, Change{name, "changed", differences})
			}
		}
	}
	return changes
}

func keysOfBoth[T any](a, b map[string]T) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// field is one value in a policy. Its path can be shown, unlike its key in the map that fields returns.
type field struct{ path, value string }

func compare(before, after map[string]field) (phrases []string) {
	const longest = 200
	for _, key := range keysOfBoth(before, after) {
		was, is := before[key], after[key]
		switch path := cmp.Or(was.path, is.path); {
		case was == is:
		case before == nil:
			phrases = append(phrases, fmt.Sprintf("%s: %.*s", path, longest, is.value))
		default:
			phrases = append(phrases, fmt.Sprintf("%s: %.*s -> %.*s", path, longest, cmp.Or(was.value, "unset"), longest, cmp.Or(is.value, "unset")))
		}
	}
	return phrases
}

func fields(p policy.Policy) map[string]field {
	all := map[string]field{}
	for _, e := range p.Exceptions {
		key, shown := e.Key+"\x00"+e.Network, cmp.Or(e.Network, wire.MaskKey(e.Key))
		e.Key, e.Network = "", ""
		for _, f := range flatten("exceptions["+shown+"]", generic(e)) {
			all[f.path+"\x00"+key] = f
		}
	}
	p.Name, p.Exceptions = "", nil
	for name, value := range generic(p) {
		for _, f := range flatten(name, value) {
			all[f.path] = f
		}
	}
	return all
}

// generic gives a record's fields under the names that they have in the policy file.
func generic(record any) (tree map[string]any) {
	data, _ := json.Marshal(record) // a valid policy can be encoded
	_ = json.Unmarshal(data, &tree)
	return tree
}

func flatten(path string, value any) (all []field) {
	switch value := value.(type) {
	case map[string]any:
		for name, inner := range value {
			all = append(all, flatten(path+"."+name, inner)...)
		}
	case []any:
		for i, inner := range value {
			all = append(all, flatten(fmt.Sprintf("%s[%d]", path, i), inner)...)
		}
	case float64:
		all = []field{{path, fmt.Sprintf("%.15g", value)}}
	default:
		if text := fmt.Sprint(value); text != "" {
			all = []field{{path, text}}
		}
	}
	return all
}
