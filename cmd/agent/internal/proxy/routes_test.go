package proxy

import (
	"bufio"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"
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
	routes, err := parseRoutes("routes.yaml", []byte(testRoutes))
	if err != nil {
		t.Fatal(err)
	}
	a := newAgent(t, "[{name: a, rate: 1/s}, {name: b, rate: 1/s}, {name: rest, rate: 1/s}]")
	return New(a, testConfig("http://upstream.invalid", Config{Routes: routes, Policies: []string{"rest"}}))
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
		if req != nil && under(path.Clean(req.URL.Path), "/api/Search") && !strings.Contains(got, "a") {
			t.Errorf("%q %q got only %q", host, target, got)
		}
	})
}

func TestRoutesFileMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"routes: [{policies: [a]}]":                                         "version",
		"version: 2\nroutes: [{policies: [a]}]":                             "routes.yaml:1: version",
		"version: 1\nroutes: []":                                            "routes.yaml:2: routes",
		"version: 1\nroutes:\n- path: /a":                                   "policies",
		"version: 1\nroutes:\n- {pth: /a, policies: [a]}":                   "path",
		"version: 1\nroutes:\n- {path: /a/*, policies: [a]}":                "routes.yaml:3: routes[0].path",
		"version: 1\nroutes:\n- {path: a, policies: [a]}":                   "routes[0].path",
		"version: 1\nroutes:\n- {path: '/a/:id', policies: [a]}":            "routes[0].path",
		"version: 1\nroutes:\n- {path: '/a/<id>', policies: [a]}":           "routes[0].path",
		"version: 1\nroutes:\n- {methods: [ANY], policies: [a]}":            "leave out methods",
		"version: 1\nroutes:\n- {host: 'a:80', policies: [a]}":              "routes[0].host",
		"version: 1\nroutes:\n- {methods: [GET POST], policies: [a]}":       "routes[0].methods[0]",
		"version: 1\nroutes:\n- policies: [a]\n- {path: /b, policies: [b]}": "routes.yaml:4: routes[1]: can never match",
	} {
		if _, err := parseRoutes("routes.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzRoutesFile(f *testing.F) {
	f.Add(testRoutes)
	f.Fuzz(func(t *testing.T, text string) {
		if routes, err := parseRoutes("routes.yaml", []byte(text)); (err == nil) != (len(routes) > 0) {
			t.Errorf("%d routes, and error %v", len(routes), err)
		}
	})
}
