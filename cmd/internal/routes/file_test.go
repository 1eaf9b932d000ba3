package routes

import (
	"strings"
	"testing"

	"github.com/flyball/flyball/internal/testkit"
)

func TestARoutesFileTakesBoundedMemory(t *testing.T) {
	read := func(path string) error {
		_, err := Load(path, nil)
		return err
	}
	testkit.MustRefuseOversizedYAML(t, "routes", read)
	methods := "{policies: [], methods: [" + strings.Repeat("PUT, ", 50_000) + "GET]}"
	testkit.MustRefuse(t, "methods", read, testkit.File(t, "version: 1\nroutes: ["+methods+"]"), "at most 32 methods")
	testkit.MustReadLinearly(t, read, "version: 1\nroutes:\n", "- {path: /api/%d, policies: [p]}\n", 100)
}

func TestRoutesFileMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"routes: [{policies: [a]}]":                                                           "version",
		"version: 2\nroutes: [{policies: [a]}]":                                               "routes.yaml:1: version",
		"version: 1\nroutes: []":                                                              "routes.yaml:2: routes",
		"version: 1\nroutes:\n- path: /a":                                                     "policies",
		"version: 1\nroutes:\n- {pth: /a, policies: [a]}":                                     "path",
		"version: 1\nroutes:\n- {path: /a/b*, policies: [a]}":                                 "routes.yaml:3: routes[0].path",
		"version: 1\nroutes:\n- {path: /a/**, policies: [a]}":                                 "nor a lone *",
		"version: 1\nroutes:\n- {path: '/a/{id}', policies: [a]}":                             "as in /users/*/export",
		"version: 1\nroutes:\n- {path: /a/../b, policies: [a]}":                               "routes[0].path",
		"version: 1\nroutes:\n- {cost: 0, policies: [a]}":                                     "routes.yaml:3: routes[0].cost",
		"version: 1\nroutes:\n- {cost: 1e16, policies: [a]}":                                  "routes.yaml:3: routes[0].cost",
		"version: 1\nroutes:\n- {cost: 2, policies: []}":                                      "would do nothing",
		"version: 1\nroutes:\n- {priority: top, policies: [a]}":                               "routes.yaml:3: routes[0].priority",
		"version: 1\nroutes:\n- {path: /*/b, policies: [a]}\n- {path: /a/b/*, policies: [b]}": "routes[1]: can never match",
		"version: 1\nroutes:\n- {path: a, policies: [a]}":                                     "routes[0].path",
		"version: 1\nroutes:\n- {path: '/a/:id', policies: [a]}":                              "routes[0].path",
		"version: 1\nroutes:\n- {path: '/a/<id>', policies: [a]}":                             "routes[0].path",
		"version: 1\nroutes:\n- {methods: [ANY], policies: [a]}":                              "leave out methods",
		"version: 1\nroutes:\n- {host: 'a:80', policies: [a]}":                                "routes[0].host",
		"version: 1\nroutes:\n- {methods: [GET POST], policies: [a]}":                         "routes[0].methods[0]",
		"version: 1\nroutes:\n- policies: [a]\n- {path: /b, policies: [b]}":                   "routes.yaml:4: routes[1]: can never match",
	} {
		if _, err := parse("routes.yaml", []byte(text), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzRoutesFile(f *testing.F) {
	f.Add(`{version: 1, routes: [{path: /api/*/Search/, cost: 2, priority: low, methods: [get, POST], policies: [a, b]}, {host: "*.example.com", path: /café, policies: []}, {host: "::1", policies: [b]}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		if routes, err := parse("routes.yaml", []byte(text), nil); (err == nil) != (len(routes) > 0) {
			t.Errorf("%d routes, and error %v", len(routes), err)
		}
	})
}
