package proxy

import (
	"bufio"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/flyball/flyball/cmd/internal/routes"
	"github.com/flyball/flyball/internal/testkit"
)

const testRoutes = `
version: 1
routes:
  - {path: /health, policies: []}
  - {host: Admin.Example.com, policies: [a]}
  - {path: /api/Search/, methods: [get, POST], policies: [a, b]}
  - {host: "*.example.com", path: /café, policies: [b]}
  - {host: "::1", policies: [b]}
`

func routedProxy(t testing.TB) *Proxy {
	list, err := routes.Load(testkit.File(t, testRoutes), nil)
	if err != nil {
		t.Fatal(err)
	}
	a := newAgent(t, "[{name: a, rate: 1/s}, {name: b, rate: 1/s}, {name: rest, rate: 1/s}]")
	return New(a, testConfig("http://upstream.invalid", Config{Routes: list, Policies: []string{"rest"}}))
}

// policiesFor routes a request given as its method, host and target. Nothing is sent.
func policiesFor(p *Proxy, method, host, target string) (req *http.Request, names string) {
	req, err := http.ReadRequest(bufio.NewReader(strings.NewReader(method + " " + target + " HTTP/1.1\r\nHost: " + host + "\r\n\r\n")))
	if err != nil {
		return nil, "unreadable"
	}
	r, ok := p.route(req)
	if !ok {
		return nil, "rejected"
	}
	var all []string
	for _, l := range r.limiters {
		all = append(all, l.Name())
	}
	slices.Sort(all)
	return req, strings.Join(all, ",")
}

func TestRouting(t *testing.T) {
	p := routedProxy(t)
	for request, want := range map[string]string{
		"GET x /health/live":                     "",
		"GET x /healthy":                         "rest",
		"GET x /HEALTH":                          "rest", // exempt only if the upstream ignores case
		"GET x /api/Search?q=/health":            "a,b",
		"HEAD x /api/Search/1":                   "a,b",
		"post x /api/Search":                     "a,b",
		"DELETE x /api/Search":                   "rest",
		"GET x /api/search":                      "a,b,rest",
		"GET x //api///Search":                   "a,b,rest",
		"GET x /api/./%53earch":                  "a,b,rest",
		"GET x /api%2FSearch":                    "a,b,rest",
		`GET x /api\Search`:                      "a,b,rest",
		"GET x /api;v=1/Search;x":                "a,b,rest",
		"GET x /health/../api/Search":            "rejected",
		"GET x /health/%2e%2E/api/Search":        "rejected",
		"GET x /health/..;/api/Search":           "rejected",
		"GET x /api/Search/x%2f..%2f..%2fhealth": "rejected",
		"GET x /a..b/.well-known":                "rest",
		"GET ADMIN.example.COM.:8443 /":          "a",
		"GET x http://admin.example.com":         "a",
		"GET shop.example.com /caf%C3%A9":        "b",
		"GET badexample.com /caf%C3%A9":          "rest",
		"GET [::1]:80 /":                         "b",
	} {
		words := strings.Fields(request)
		if _, got := policiesFor(p, words[0], words[1], words[2]); got != want {
			t.Errorf("%s: got %q, want %q", request, got, want)
		}
	}
}

func FuzzRouting(f *testing.F) {
	p := routedProxy(f)
	f.Add("x", "/api/./Search")
	f.Add("[::1", "/health/%2e./api//Search;a")
	f.Fuzz(func(t *testing.T, host, target string) {
		req, got := policiesFor(p, "GET", host, target)
		if req != nil && strings.HasPrefix(path.Clean(req.URL.Path)+"/", "/api/Search/") && !strings.Contains(got, "a") {
			t.Errorf("%q %q got only %q", host, target, got)
		}
	})
}
