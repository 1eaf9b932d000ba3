package httplimit

import (
	"net/http"
	"path"
	"strings"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/internal/origin"
	"github.com/flyball/flyball/policy"
)

// Request reads r's key, tenant and priority from the sources that l's policy names now.
// Requests that lack the key share one allowance.
func Request(l *agent.Limiter, r *http.Request) (req agent.Request) {
	describe(l.Policy(), r, &req)
	return req
}

func describe(p *policy.Policy, r *http.Request, req *agent.Request) {
	origin.Describe(r.Context(), p, req, func(s policy.Source) string {
		switch s.Kind {
		case policy.FromIP:
			return origin.ClientIP(r.RemoteAddr, r.Header["X-Forwarded-For"], p.TrustedProxies)
		case policy.FromPath:
			return cleanPath(r.URL.Path)
		case policy.FromQuery:
			return origin.Sole(r.URL.Query()[s.Name])
		case policy.FromHeader:
			if strings.EqualFold(s.Name, "Host") { // net/http moves it out of the headers
				return strings.ToLower(r.Host)
			}
			return origin.Sole(r.Header.Values(s.Name))
		}
		return ""
	})
}

// cleanPath stops //a and /./a from each having an allowance of their own.
func cleanPath(p string) string {
	clean := path.Clean(p)
	if strings.HasSuffix(p, "/") && clean != "/" {
		return clean + "/"
	}
	return clean
}
