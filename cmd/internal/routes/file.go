package routes

import (
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/flyball/flyball/internal/strictyaml"
	"github.com/flyball/flyball/limiter"
)

const (
	fileVersion = 1
	// These bound the search for routes that can never match, which compares every pair.
	maxRoutes   = 1000
	maxMethods  = 32
	maxSegments = 32
)

// Route picks the policies for the requests that match all of Host, Path and Methods.
// One that is left out matches anything.
type Route struct {
	// Host is a name, or *.name for any name under it.
	Host string `json:"host"`
	// Path matches itself and everything below it. A segment that is * matches any one segment.
	Path    string   `json:"path"`
	Methods []string `json:"methods"`
	// Policies may be an empty list, which exempts the route.
	Policies []string `json:"policies" strict:"required"`
	// Cost, if set, is what a request costs under each of the policies.
	Cost float64 `json:"cost" strict:"positive"`
	// Priority, if set, names the requests' priority, whatever their headers say.
	Priority string `json:"priority"`
	// Stream says that requests are long-lived from the start, as long polls are.
	Stream bool `json:"stream"`
}

type document struct {
	Version int     `json:"version" strict:"required"`
	Routes  []Route `json:"routes" strict:"required"`

	known *Known
}

// Load reads a routes file. The error lists every mistake, with its line.
// If known is not nil, a route may name only its policies.
func Load(path string, known *Known) ([]Route, error) {
	data, err := strictyaml.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return parse(path, data, known)
}

// IsFile tells a routes file from a policy file, even if it has mistakes: it has routes at its top level.
func IsFile(path string) bool {
	data, err := strictyaml.ReadFile(path)
	return err == nil && regexp.MustCompile(`(?:^\x{feff}?|[\r\n])["']?routes["']?\s*:|[{,]\s*["']?routes["']?\s*:\s*\[`).Match(data)
}

func parse(name string, data []byte, known *Known) ([]Route, error) {
	file := document{known: known}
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
		if err := checkPath(r.Path); err != nil {
			problems.Nest(at+".path", err)
			continue
		}
		if !limiter.ValidAmount(r.Cost) {
			problems.Add(at+".cost", "must be above 0 and at most %g", limiter.MaxAmount)
		}
		if _, ok := limiter.ParsePriority(r.Priority); !ok && r.Priority != "" {
			problems.Add(at+".priority", "must be low, normal, high or critical")
		}
		if len(r.Policies) == 0 && (r.Cost != 0 || r.Priority != "") {
			problems.Add(at+".policies", "is empty, so a cost or a priority would do nothing")
		}
		for j, name := range r.Policies {
			problems.Nest(strictyaml.Index(at+".policies", j), f.known.Check(name))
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
	problems.Nest("routes", f.known.Unlisted())
	return problems.Err()
}

// knownMethods are those of HTTP, WebDAV and caches. A route with any other, such as ANY, would limit nothing.
const knownMethods = "GET HEAD POST PUT PATCH DELETE OPTIONS TRACE CONNECT QUERY " +
	"PROPFIND PROPPATCH MKCOL MKCALENDAR COPY MOVE LOCK UNLOCK REPORT SEARCH PURGE BAN"

// checkPath refuses what no request would match, such as another router's pattern.
func checkPath(path string) error {
	segments := strings.Split(path, "/")
	switch {
	case segments[0] != "" || climbs(path):
		return errors.New("must be a plain path such as /api, which also matches everything below it")
	case len(segments) > maxSegments+1:
		return fmt.Errorf("may have at most %d segments", maxSegments)
	}
	for _, s := range segments {
		if s != wildcard && (strings.ContainsAny(s, `*?{<[%;\`) || strings.HasPrefix(s, ":") || strings.HasSuffix(path, s) && strings.HasSuffix(s, "$")) {
			return fmt.Errorf("%s is neither a plain segment nor a lone *, as in /users/*/export; a path also matches everything below it", strictyaml.Quote(s))
		}
	}
	return nil
}
