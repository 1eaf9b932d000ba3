package httplimit

import (
	"net/http"
	"strings"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/internal/origin"
	"github.com/flyball/flyball/internal/handle"
	"github.com/flyball/flyball/policy"
)

// Request reads r's key, plan, tenant and priority from the sources that l's policy names now.
// Requests that lack the key share one allowance, apart from CORS preflights, which get a key and
// a cost of their own.
func Request(l *agent.Limiter, r *http.Request) (req agent.Request) {
	describe(l, r, &req)
	return req
}

func describe(l *agent.Limiter, r *http.Request, req *agent.Request) {
	p := l.Policy()
	if p != nil && handle.Params(l).Networks != nil {
		req.Client = origin.Client(r.RemoteAddr, r.Header["X-Forwarded-For"], p.TrustedProxies)
	}
	origin.Describe(r.Context(), p, req, func(s policy.Source) string {
		switch s.Kind {
		case policy.FromIP:
			return origin.ClientIP(r.RemoteAddr, r.Header["X-Forwarded-For"], p.TrustedProxies)
		case policy.FromPath:
			return r.URL.Path
		case policy.FromQuery:
			return origin.Query(r.URL.RawQuery, s.Name)
		case policy.FromHeader:
			if strings.EqualFold(s.Name, "Host") { // net/http moves it out of the headers
				return r.Host
			}
			return origin.Sole(r.Header.Values(s.Name))
		}
		return ""
	})
	if req.Key == "" && p != nil && isPreflight(r) && lacksHeader(r, origin.Carrier(p.Key)) {
		req.Key, req.Cost = preflightKey, preflightCost
	}
}

// A browser leaves the key's header out of a preflight, so all browsers would share one client's
// allowance. Making those nearly free opens no way round the limit: the service gets neither key
// nor body, and whoever needs no real key could as well invent a new one each time.
const (
	preflightKey  = " preflight" // no header's value, since those are trimmed
	preflightCost = 1e-6         // zero would mean 1
)

func isPreflight(r *http.Request) bool {
	return r.Method == http.MethodOptions && r.ContentLength == 0 &&
		r.Header.Get("Origin") != "" && r.Header.Get("Access-Control-Request-Method") != ""
}

func lacksHeader(r *http.Request, s policy.Source) bool {
	return s.Kind == policy.FromHeader && len(r.Header.Values(s.Name)) == 0
}
