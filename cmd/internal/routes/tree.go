package routes

import (
	"slices"
	"strings"
)

// node is a path that routes have in common, with its segments as pieces name them.
type node struct {
	routes   []int // those whose path ends here
	children map[string]*node
	wildcard *node
}

func (n *node) add(path string, route int) {
	for segment := range strings.SplitSeq(path, "/") {
		switch p, _, _ := cutPiece(segment); {
		case segment == wildcard:
			if n.wildcard == nil {
				n.wildcard = &node{}
			}
			n = n.wildcard
		case !p.blank():
			if n.children == nil {
				n.children = map[string]*node{}
			}
			if n.children[p.name] == nil {
				n.children[p.name] = &node{}
			}
			n = n.children[p.name]
		}
	}
	n.routes = append(n.routes, route)
}

// reading is how far down the tree one way of reading a path has come.
type reading struct {
	at *node
	// open says that its last segment, a wildcard's or one with ;parameters, can run on to the next plain slash.
	open bool
}

// collect appends the routes that take an escaped path in any reading of it.
// It follows all the readings at once, so a path full of oddities takes no longer than its length.
func (n *node) collect(path string, found []int) []int {
	if n == nil {
		return found
	}
	var room [2][8]reading // so that nothing is allocated for an ordinary file
	current, next := append(room[0][:0], reading{at: n}), room[1][:0]
	found = append(found, n.routes...)
	for path = strings.TrimPrefix(strings.TrimRight(path, "/"), "/"); path != "" && len(current) > 0; {
		var rest string
		rest, path, _ = strings.Cut(path, "/")
		rest = unescape(rest)
		for more, midSegment := true, false; more; midSegment = true {
			var p piece
			p, rest, more = cutPiece(rest)
			for _, r := range current {
				runsOn := r.open && midSegment
				if runsOn || p.blank() {
					next = include(next, reading{r.at, runsOn || p.hasParameters})
				}
				for _, step := range [...]reading{{r.at.children[p.name], p.hasParameters}, {r.at.wildcard, true}} {
					if step.at != nil {
						next, found = include(next, step), step.at.appendRoutes(found)
					}
				}
			}
			current, next = next, current[:0]
		}
	}
	return found
}

func (n *node) appendRoutes(found []int) []int {
	if len(n.routes) == 0 || slices.Contains(found, n.routes[0]) {
		return found
	}
	return append(found, n.routes...)
}

// include keeps one reading for each node. An open one can do all that a closed one can.
func include(readings []reading, r reading) []reading {
	i := slices.IndexFunc(readings, func(other reading) bool { return other.at == r.at })
	if i < 0 {
		return append(readings, r)
	}
	readings[i].open = readings[i].open || r.open
	return readings
}
