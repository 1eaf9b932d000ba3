package envoyconfig

import (
	"strconv"
	"strings"

	ratelimitv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
)

// Domain is a tree of descriptors.
type Domain struct {
	root node
	file string // the first that named it
}

type entry struct{ key, value string }

type node struct {
	rule     *Rule
	perValue bool     // each value that it matches has its own count
	pattern  []string // a wildcard's value, split at the stars

	children  map[entry]*node    // an empty value stands for any
	wildcards map[string][]*node // by key, in the order of the files
}

// addChild returns nil if there is already one like it.
func (n *node) addChild(d *descriptor) *node {
	if n.children == nil {
		n.children, n.wildcards = map[entry]*node{}, map[string][]*node{}
	}
	if n.children[entry{d.Key, d.Value}] != nil {
		return nil
	}
	child := &node{perValue: d.Value == ""}
	n.children[entry{d.Key, d.Value}] = child
	if strings.Contains(d.Value, "*") {
		child.pattern, child.perValue = strings.Split(d.Value, "*"), !d.ShareThreshold
		n.wildcards[d.Key] = append(n.wildcards[d.Key], child)
	}
	return child
}

// Match finds the rule at a descriptor's last entry, if there is one, and the key that tells this
// descriptor's count from the rule's others. It never goes back to try another branch.
func (d *Domain) Match(entries []*ratelimitv3.RateLimitDescriptor_Entry) (rule *Rule, key string) {
	n, text := &d.root, make([]byte, 0, 128)
	for _, e := range entries {
		n = n.child(e.GetKey(), e.GetValue())
		if n == nil {
			return nil, ""
		}
		if n.perValue {
			text = AppendKey(text, e.GetValue())
		}
	}
	return n.rule, string(text)
}

// AppendKey adds a part to a key, in such a way that no other parts give the same key.
func AppendKey(key []byte, part string) []byte {
	return append(append(strconv.AppendInt(key, int64(len(part)), 10), ':'), part...)
}

func (n *node) child(key, value string) *node {
	if exact := n.children[entry{key, value}]; exact != nil && value != "" {
		return exact
	}
	for _, w := range n.wildcards[key] {
		if matches(w.pattern, value) {
			return w
		}
	}
	return n.children[entry{key, ""}]
}

// matches takes the earliest place for each middle part, which is never worse than a later one.
func matches(pattern []string, value string) bool {
	last := len(pattern) - 1
	rest, ok := strings.CutPrefix(value, pattern[0])
	for i := 1; ok && i < last; i++ {
		_, rest, ok = strings.Cut(rest, pattern[i])
	}
	return ok && strings.HasSuffix(rest, pattern[last])
}
