package routes

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// wildcard is the segment of a route's path that stands for any one segment.
const wildcard = "*"

// matcher is a Route's conditions in the forms that requests are compared with.
type matcher struct {
	host     string
	segments []string // as a client would write them
	methods  []string
}

func newMatcher(r Route) matcher {
	m := matcher{host: foldHost(r.Host)}
	for _, segment := range strings.Split(strings.TrimRight(r.Path, "/"), "/")[1:] {
		m.segments = append(m.segments, (&url.URL{Path: segment}).EscapedPath()) // which leaves a lone * as it is
	}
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

// surelyTakes reports whether every server would find the escaped path to be the route's, or below it.
func (m *matcher) surelyTakes(path string) bool {
	rest := strings.TrimPrefix(path, "/")
	for _, want := range m.segments {
		var segment string
		segment, rest, _ = strings.Cut(rest, "/")
		if segment != want && (want != wildcard || !isOneSegment(segment)) {
			return false
		}
	}
	return true
}

// hiddenBy reports whether an earlier route takes every request that m would.
func (m *matcher) hiddenBy(first matcher) bool {
	n := len(first.segments)
	path := n <= len(m.segments) &&
		slices.EqualFunc(first.segments, m.segments[:n], func(f, s string) bool { return f == wildcard || f == s })
	methods := len(first.methods) == 0 ||
		len(m.methods) > 0 && !slices.ContainsFunc(m.methods, func(s string) bool { return !first.takesMethod(s) })
	return path && methods && first.takesHost(m.host)
}
