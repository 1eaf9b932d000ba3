package httplimit_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/flyball/flyball/agent/httplimit"
	"github.com/flyball/flyball/agent/internal/agenttest"
)

func TestHandlerGivesAPathOneAllowance(t *testing.T) {
	h := httplimit.Handler(agenttest.Limiter(t, "rate: 1/h, key: path, exceptions: [{key: /Admin/, block: true}]"), answerOK())
	wantResponse(t, record(h, "/login"), 200)
	for _, path := range []string{"/login/", "/Login", "/login;x", "/%6cogin", "//login", "/login%3bx"} {
		wantResponse(t, record(h, path), 429, httplimit.ReasonHeader, "rate")
	}
	wantResponse(t, record(h, "/logins"), 200)
	wantResponse(t, record(h, "/admin"), 429, httplimit.ReasonHeader, "blocked")
}

func TestHandlerGivesATokenOneAllowance(t *testing.T) {
	h := httplimit.Handler(agenttest.Limiter(t, "rate: 1/h, key: 'header:Authorization', exceptions: [{key: bearer bad, block: true}]"), answerOK())
	wantResponse(t, record(h, "/", "Authorization", "Bearer t"), 200)
	for _, scheme := range []string{"Bearer ", "bearer ", "Bearer  ", "BEARER\t"} {
		wantResponse(t, record(h, "/", "Authorization", scheme+"t"), 429, httplimit.ReasonHeader, "rate")
		wantResponse(t, record(h, "/", "Authorization", scheme+"bad"), 429, httplimit.ReasonHeader, "blocked")
	}
	wantResponse(t, record(h, "/", "Authorization", "Bearer T"), 200)
}

// servedOf sends 20 requests that have a preflight's headers, each after change.
func servedOf(h http.Handler, change func(*http.Request)) (served int) {
	for range 20 {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodOptions, "/", nil)
		r.Header = http.Header{"Origin": {"https://app.test"}, "Access-Control-Request-Method": {"POST"}}
		change(r)
		h.ServeHTTP(w, r)
		if w.Code == http.StatusOK {
			served++
		}
	}
	return served
}

func TestHandlerServesEveryBrowsersPreflight(t *testing.T) {
	for _, algorithm := range []string{"token_bucket, burst: 5", "fixed_window", "sliding_window"} {
		h := httplimit.Handler(agenttest.Limiter(t, "rate: 5/d, key: 'header:X-Api-Key', algorithm: "+algorithm), answerOK())
		for range 10 { // others spend what they can first
			record(h, "/")
			record(h, "/", "X-Api-Key", " preflight")
		}
		if got := servedOf(h, func(*http.Request) {}); got != 20 {
			t.Errorf("%s: %d of 20 preflights served", algorithm, got)
		}
		for i := range 20 {
			wantResponse(t, record(h, "/", "X-Api-Key", fmt.Sprint(i)), 200)
		}
	}
}

func TestHandlerChargesWhatOnlyLooksLikeAPreflight(t *testing.T) {
	for name, change := range map[string]func(*http.Request){
		"a key":          func(r *http.Request) { r.Header.Set("X-Api-Key", "ann") },
		"two keys":       func(r *http.Request) { r.Header["X-Api-Key"] = []string{"", "ann"} },
		"a body":         func(r *http.Request) { r.ContentLength = -1 },
		"another method": func(r *http.Request) { r.Method = strings.ToLower(r.Method) },
		"no origin":      func(r *http.Request) { r.Header.Del("Origin") },
	} {
		h := httplimit.Handler(agenttest.Limiter(t, "rate: 5/h, burst: 5, key: 'header:X-Api-Key'"), answerOK())
		if got := servedOf(h, change); got != 5 {
			t.Errorf("with %s: %d served, want 5", name, got)
		}
	}
	for _, key := range []string{"", ", key: ip", ", key: 'query:k'"} {
		h := httplimit.Handler(agenttest.Limiter(t, "rate: 5/h, burst: 5"+key), answerOK())
		if got := servedOf(h, func(*http.Request) {}); got != 5 {
			t.Errorf("under a policy whose key a preflight does not lack (%q): %d served, want 5", key, got)
		}
	}
}

func TestHandlerKeysByTheBearerToken(t *testing.T) {
	h := httplimit.Handler(agenttest.Limiter(t, "rate: 1/h, key: bearer, exceptions: [{key: bad, block: true}]"), answerOK())
	wantResponse(t, record(h, "/", "Authorization", "Bearer t"), 200)
	for _, scheme := range []string{"Bearer ", "bearer  ", "BEARER\t", ""} {
		wantResponse(t, record(h, "/", "Authorization", scheme+"t"), 429, httplimit.ReasonHeader, "rate")
		wantResponse(t, record(h, "/", "Authorization", scheme+"bad"), 429, httplimit.ReasonHeader, "blocked")
	}
	wantResponse(t, record(h, "/", "Authorization", "Bearer T"), 200)
	wantResponse(t, record(h, "/"), 200)
	wantResponse(t, record(h, "/", "Authorization", "Basic YTpi"), 429, httplimit.ReasonHeader, "rate")
	if got := servedOf(h, func(*http.Request) {}); got != 20 {
		t.Errorf("%d of 20 preflights served", got)
	}
}
