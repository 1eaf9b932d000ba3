package proxy

import (
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/flyball/flyball/internal/strictyaml"
)

const (
	routesVersion = 1
	// These bound the scan that each request makes.
	maxRoutes  = 1000
	maxMethods = 32
)

// Route picks the policies for the requests that match all of Host, Path and Methods.
// One that is left out matches anything.
type Route struct {
	// Host is a name, or *.name for any name under it.
	Host string `json:"host"`
	// Path matches itself and everything below it.
	Path    string   `json:"path"`
	Methods []string `json:"methods"`
	// Policies may be an empty list, which exempts the route.
	Policies []string `json:"policies" strict:"required"`
	// Stream says that requests are long-lived from the start, as long polls are.
	Stream bool `json:"stream"`
}

type routesFile struct {
	Version int     `json:"version" strict:"required"`
	Routes  []Route `json:"routes" strict:"required"`
}

// LoadRoutes reads a routes file. The error lists every mistake, with its line.
func LoadRoutes(path string) ([]Route, error) {
	data, err := strictyaml.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return parseRoutes(path, data)
}

func parseRoutes(name string, data []byte) ([]Route, error) {
	var file routesFile
	if err := strictyaml.Decode(name, data, &file); err != nil {
		return nil, err
	}
	return file.Routes, nil
}

// Validate is called by strictyaml.
func (f *routesFile) Validate() error {
	var problems strictyaml.Problems
	if f.Version != routesVersion {
		problems.Add("version", "this agent reads version %d", routesVersion)
	}
	if len(f.Routes) == 0 || len(f.Routes) > maxRoutes {
		problems.Add("routes", "must have from 1 to %d routes", maxRoutes)
		return problems.Err()
	}
	host := regexp.MustCompile(`^(\*\.)?[\w-]+(\.[\w-]+)*\.?$`)
	var earlier []matcher
	for i, r := range f.Routes {
		at := strictyaml.Index("routes", i)
		if r.Host != "" && !host.MatchString(r.Host) && net.ParseIP(r.Host) == nil {
			problems.Add(at+".host", "must be a name such as api.example.com or *.example.com, with no scheme or port")
		}
		if _, ok := foldPath(r.Path); r.Path != "" && (!ok || r.Path[0] != '/' || isPattern(r.Path)) {
			problems.Add(at+".path", "must be a plain path such as /api, which also matches everything below it")
		}
		if len(r.Methods) > maxMethods {
			problems.Add(at+".methods", "may have at most %d methods", maxMethods)
			continue
		}
		for j, method := range r.Methods {
			if !slices.Contains(strings.Fields(knownMethods), strings.ToUpper(method)) {
				problems.Add(strictyaml.Index(at+".methods", j), "must be one method, such as GET; for any method, leave out methods")
			}
		}
		m := newMatcher(r)
		if j := slices.IndexFunc(earlier, m.hiddenBy); j >= 0 {
			problems.Add(at, "can never match, because routes[%d] comes first and takes all its requests", j)
		}
		earlier = append(earlier, m)
	}
	return problems.Err()
}

// knownMethods are those of HTTP, WebDAV and caches. A route with any other, such as ANY, would limit nothing.
const knownMethods = "GET HEAD POST PUT PATCH DELETE OPTIONS TRACE CONNECT QUERY " +
	"PROPFIND PROPPATCH MKCOL MKCALENDAR COPY MOVE LOCK UNLOCK REPORT SEARCH PURGE BAN"

// isPattern reports whether a path is written as some router's pattern, which no request would match.
func isPattern(path string) bool {
	return strings.ContainsAny(path, "*?{<[%;") || strings.Contains(path, "/:") || strings.HasSuffix(path, "$")
}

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
	host, method, exactPath := foldHost(r.Host), strings.ToUpper(r.Method), strictPath(literalPath(r.URL))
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

func (m *matcher) hiddenBy(first matcher) bool {
	methods := len(first.methods) == 0 ||
		len(m.methods) > 0 && !slices.ContainsFunc(m.methods, func(s string) bool { return !first.takesMethod(s) })
	return methods && first.takesHost(m.host) && under(m.exactPath, first.exactPath)
}

func under(path, prefix string) bool {
	rest, ok := strings.CutPrefix(path, prefix)
	return prefix == "" || ok && (rest == "" || rest[0] == '/')
}

// foldHost removes what does not change which site a Host header names: case, port and a final dot.
func foldHost(host string) string {
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: bracketed(host)}).Hostname(), "."))
}

// bracketed writes a bare IPv6 address as a Host header would.
func bracketed(host string) string {
	if strings.Count(host, ":") > 1 && host[0] != '[' {
		return "[" + host + "]"
	}
	return host
}

// foldPath reduces a decoded path to what the most lenient server would make of it: it ignores
// case, empty and dot segments, and ;parameters, and takes a backslash for a slash. It reports
// false for a .. segment, which servers resolve in too many ways to guess.
func foldPath(path string) (string, bool) {
	path = strings.ToLower(path)
	if !strings.ContainsAny(path, `\;`) && !strings.Contains(path, "//") && !strings.Contains(path, "/.") {
		return path, true
	}
	var folded strings.Builder
	for segment := range strings.FieldsFuncSeq(path, func(c rune) bool { return c == '/' || c == '\\' }) {
		switch segment, _, _ = strings.Cut(segment, ";"); segment {
		case "..":
			return "", false
		case "", ".":
		default:
			folded.WriteByte('/')
			folded.WriteString(segment)
		}
	}
	return folded.String(), true
}
