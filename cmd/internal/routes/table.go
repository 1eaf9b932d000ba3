package routes

import (
	"net/http"
	"slices"
	"strings"
)

// Table finds the routes of a request, in a time that does not grow with their number.
type Table struct {
	matchers    []matcher
	trees       map[string]*node // by host, with no leading *
	longestHost int
	byPath      bool // some route has a path
}

// NewTable prepares routes for matching.
func NewTable(routes []Route) Table {
	t := Table{trees: map[string]*node{}}
	for i, r := range routes {
		m := newMatcher(r)
		host := strings.TrimPrefix(m.host, "*")
		if t.trees[host] == nil {
			t.trees[host] = &node{}
		}
		t.trees[host].add(r.Path, i)
		t.matchers, t.longestHost, t.byPath = append(t.matchers, m), max(t.longestHost, len(host)), t.byPath || len(m.segments) > 0
	}
	return t
}

// Match gives the index of each route that some server would find to be the first to take r, in order.
// The number of routes stands for none. There is one index unless the path is spelt oddly.
// It is not ok if a .. segment leaves the route in doubt. It may use the capacity of spare.
func (t *Table) Match(r *http.Request, spare []int) (indexes []int, ok bool) {
	indexes, none := spare[:0], len(t.matchers)
	if none == 0 {
		return append(indexes, none), true
	}
	if t.byPath && climbs(r.URL.Path) {
		return nil, false
	}
	host, method, path := foldHost(r.Host), strings.ToUpper(r.Method), StrictPath(LiteralPath(r.URL))
	for i := max(0, len(host)-t.longestHost); i <= len(host); i++ {
		if i == 0 || i == len(host) || host[i] == '.' {
			indexes = t.trees[host[i:]].collect(path, indexes)
		}
	}
	indexes = slices.DeleteFunc(indexes, func(i int) bool { return !t.matchers[i].takesMethod(method) })
	slices.Sort(indexes)
	for n, i := range indexes {
		if t.matchers[i].surelyTakes(path) {
			return indexes[:n+1], true
		}
	}
	return append(indexes, none), true
}
