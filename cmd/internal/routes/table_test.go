package routes

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/limiter"
)

func tableOf(paths ...string) Table {
	var list []Route
	for _, p := range paths {
		list = append(list, Route{Path: p})
	}
	return NewTable(list)
}

func get(t testing.TB, target string) *http.Request {
	u, err := url.ParseRequestURI(target)
	testkit.Must(t, err)
	return &http.Request{Method: http.MethodGet, Host: "shop", URL: u}
}

func TestWildcards(t *testing.T) {
	table := tableOf("/users/me/export", "/users/*/export", "/users/*", "/users")
	for target, want := range map[string][]int{
		"/users/me/export":      {0},
		"/users/7/export":       {1},
		"/users/7/export/csv":   {1},
		"/users/caf%C3%A9;v=2":  {2},
		"/users/7/8/export":     {2},
		"/users/":               {3},
		"/":                     {4},
		"/users/ME/export":      {0, 1},
		"/users/7/Export":       {1, 2},
		"/users//export":        {1, 2, 3},
		"/users/a%2Fb/%65xport": {1, 2, 3},
	} {
		if got, _ := table.Match(get(t, target), nil); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", target, got, want)
		}
	}
}

// server reads a path with some of the liberties that real ones take.
type server struct{ parametersFirst, backslash, decodeFirst, decodeLast, parametersLast, skipBlank, ignoreCase bool }

func (s server) segments(path string) (all []string) {
	each := func(f func(string) string) {
		parts := strings.Split(path, "/")
		for i := range parts {
			parts[i] = f(parts[i])
		}
		path = strings.Join(parts, "/")
	}
	bare := func(segment string) string { return strings.Split(segment, ";")[0] }
	if s.parametersFirst {
		each(bare)
	}
	if s.decodeFirst {
		path = unescape(path)
	}
	if s.backslash {
		path = strings.ReplaceAll(path, `\`, "/")
	}
	if s.parametersLast {
		each(bare)
	}
	for _, segment := range strings.Split(path, "/")[1:] {
		if s.decodeLast {
			segment = unescape(segment)
		}
		if s.ignoreCase {
			segment = strings.ToLower(segment)
		}
		if !s.skipBlank || segment != "" && segment != "." {
			all = append(all, segment)
		}
	}
	return all
}

// firstRoute is the route that the server would run.
func (s server) firstRoute(paths []string, target string) int {
	got := s.segments(target)
	for len(got) > 0 && got[len(got)-1] == "" {
		got = got[:len(got)-1]
	}
	for i, p := range paths {
		want := strings.Split(p, "/")[1:]
		if len(want) <= len(got) && slices.EqualFunc(want, got[:len(want)], func(w, g string) bool { return w == wildcard || w == g }) {
			return i
		}
	}
	return len(paths)
}

func TestNoSpellingEscapesItsRoute(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	flip := func() bool { return random.IntN(2) == 0 }
	for range 20_000 {
		paths := make([]string, 4)
		for i := range paths {
			for range 1 + random.IntN(3) {
				paths[i] += "/" + pick("a", "b", wildcard)
			}
		}
		target := "/"
		for range random.IntN(5) {
			target += pick("a", "b", "A", "%62", "", ".", "c") + pick("", "", "", ";x") + pick("/", "/", "/", "%2F", `\`, "%5c")
		}
		target += pick("a", "b", "c")
		table, s := tableOf(paths...), server{flip(), flip(), flip(), flip(), flip(), flip(), flip()}
		if got, _ := table.Match(get(t, target), nil); !slices.Contains(got, s.firstRoute(paths, target)) {
			t.Fatalf("%s among %v: got %v, but %+v runs %d", target, paths, got, s, s.firstRoute(paths, target))
		}
	}
}

func TestMatchingAllocatesNothing(t *testing.T) {
	paths := make([]string, maxRoutes)
	for i := range paths {
		paths[i] = fmt.Sprintf("/api/*/%d", i)
	}
	table, r, spare := tableOf(paths...), get(t, "/api/7/999"), make([]int, 0, 8)
	if n := testing.AllocsPerRun(10, func() { spare, _ = table.Match(r, spare) }); n != 0 || !slices.Equal(spare, []int{999}) {
		t.Errorf("%v allocations for %v", n, spare)
	}
}

func TestASetHasTheStrictestTermsOfEachPolicy(t *testing.T) {
	set := Set{
		{Policies: []string{"a", "b"}, Cost: 0.5, Priority: "critical"},
		{Policies: []string{"a"}},
		{Policies: []string{"c"}, Cost: 9, Priority: "low"},
	}
	for policy, want := range map[string]string{"a": "0 high", "b": "0.5 critical", "c": "9 low"} {
		if cost, priority := set.Weigh(policy, 0, limiter.High); fmt.Sprint(cost, priority) != want {
			t.Errorf("%s: got %v %v, want %s", policy, cost, priority, want)
		}
	}
}
