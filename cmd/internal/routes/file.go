package routes

import (
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/flyball/flyball/internal/strictyaml"
)

const (
	fileVersion = 1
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

type document struct {
	Version int     `json:"version" strict:"required"`
	Routes  []Route `json:"routes" strict:"required"`
}

// Load reads a routes file. The error lists every mistake, with its line.
func Load(path string) ([]Route, error) {
	data, err := strictyaml.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return parse(path, data)
}

func parse(name string, data []byte) ([]Route, error) {
	var file document
	if err := strictyaml.Decode(name, data, &file); err != nil {
		return nil, err
	}
	return file.Routes, nil
}

// Validate is called by strictyaml.
func (f *document) Validate() error {
	var problems strictyaml.Problems
	if f.Version != fileVersion {
		problems.Add("version", "this agent reads version %d", fileVersion)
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
