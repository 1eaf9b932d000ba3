package httplimit_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"testing"

	"github.com/flyball/flyball/agent/httplimit"
	"github.com/flyball/flyball/agent/internal/agenttest"
)

// FuzzRequestHeaders checks that whatever a client sends, it is answered, and none of its text comes back.
func FuzzRequestHeaders(f *testing.F) {
	const keyed = "rate: 2/h, scope: instance, max_keys: 1000, "
	a := agenttest.Start(f,
		keyed+"name: ip, key: ip, trusted_proxies: [10.0.0.0/8]",
		keyed+"name: header, key: 'header:X-Key'",
		"name: ranked, rate: 2/h, concurrency: 9, tenant: 'query:t', priority: 'header:X-Priority'",
		keyed+"name: path, key: path")
	shapes := map[string]*regexp.Regexp{
		"Ratelimit":            regexp.MustCompile(`^"[a-z]+";r=\d{1,15};t=\d{1,15}$`),
		"Ratelimit-Policy":     regexp.MustCompile(`^"[a-z]+";q=2;w=3600$`),
		"Retry-After":          regexp.MustCompile(`^([1-9]\d*)?$`),
		httplimit.ClientHeader: regexp.MustCompile(`^[0-9a-f.:/]*$`),
	}
	f.Add("[2001:db8::1%eth0]:80, 10.0.0.2", "alice", "High", "/a/../b//", "t=x%20y")
	f.Fuzz(func(t *testing.T, forwardedFor, key, priority, path, query string) {
		r := &http.Request{
			Method: http.MethodGet, RemoteAddr: "10.0.0.1:5", URL: &url.URL{Path: path, RawQuery: query},
			Header: http.Header{"X-Forwarded-For": {forwardedFor}, "X-Key": {key}, "X-Priority": {priority}},
		}
		for _, name := range []string{"ip", "header", "ranked", "path"} {
			w := httptest.NewRecorder()
			httplimit.Handler(a.Limiter(name), http.NotFoundHandler()).ServeHTTP(w, r)
			if w.Code != http.StatusNotFound && w.Code != http.StatusTooManyRequests {
				t.Errorf("%s: status %d", name, w.Code)
			}
			for field, shape := range shapes {
				if value := w.Header().Get(field); !shape.MatchString(value) {
					t.Errorf("%s: %s is %q", name, field, value)
				}
			}
		}
	})
}
