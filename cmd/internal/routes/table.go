package routes

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// Table finds the route of a request.
type Table struct {
	matchers []matcher
	byPath   bool // some route has a path
}

// NewTable prepares routes for matching.
func NewTable(routes []Route) (t Table) {
	for _, r := range routes {
		m := newMatcher(r)
		t.matchers, t.byPath = append(t.matchers, m), t.byPath || m.exactPath != ""
	}
	return t
}

// Match gives the index of the first route that takes r, or the number of routes if none does.
// A server may read the path to the letter or loosely, so there is an index for each reading.
// It is not ok if a .. segment leaves the route in doubt.
func (t *Table) Match(r *http.Request) (exact, loose int, ok bool) {
	none := len(t.matchers)
	if none == 0 {
		return none, none, true
	}
	loosePath, ok := foldPath(r.URL.Path)
	if !ok && t.byPath {
		return none, none, false
	}
	host, method, exactPath := foldHost(r.Host), strings.ToUpper(r.Method), StrictPath(LiteralPath(r.URL))
	exact, loose = none, none
	for i := 0; i < none && (exact == none || loose == none); i++ {
		m := &t.matchers[i]
		if !m.takesHost(host) || !m.takesMethod(method) {
			continue
		}
		if under(exactPath, m.exactPath) {
			exact = min(exact, i)
		}
		if under(loosePath, m.loosePath) {
			loose = min(loose, i)
		}
	}
	return exact, loose, true
}

// matcher is a Route's conditions in the forms that requests are compared with.
type matcher struct {
	host                 string
	exactPath, loosePath string // with no final slash
	methods              []string
}

func newMatcher(r Route) matcher {
	m := matcher{host: foldHost(r.Host), exactPath: (&url.URL{Path: strings.TrimRight(r.Path, "/")}).EscapedPath()}
	loose, _ := foldPath(r.Path)
	m.loosePath = strings.TrimRight(loose, "/")
	for _, method := range r.Methods {
		m.methods = append(m.methods, strings.ToUpper(method))
	}
	if slices.Contains(m.methods, http.MethodGet) {
		m.methods = append(m.methods, http.MethodHead) // servers run the same handler for it
	}
	return m
}

func (m *matcher) takesHost(host string) bool {
	return m.host == "" || m.host == host || m.host[0] == '*' && strings.HasSuffix(host, m.host[1:])
}

func (m *matcher) takesMethod(method string) bool {
	return len(m.methods) == 0 || slices.Contains(m.methods, method)
}

// hiddenBy reports whether an earlier route takes every request that m would.
func (m *matcher) hiddenBy(first matcher) bool {
	methods := len(first.methods) == 0 ||
		len(m.methods) > 0 && !slices.ContainsFunc(m.methods, func(s string) bool { return !first.takesMethod(s) })
	return methods && first.takesHost(m.host) && under(m.exactPath, first.exactPath)
}

// under reports whether path is prefix, or lies below it.
func under(path, prefix string) bool {
	rest, ok := strings.CutPrefix(path, prefix)
	return prefix == "" || ok && (rest == "" || rest[0] == '/')
}
