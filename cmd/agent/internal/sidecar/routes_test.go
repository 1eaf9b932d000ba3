package sidecar_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

const (
	networkPolicies = `policies:
  - name: api
    rate: 10/h
    key: header:X-Api-Key
    scope: instance
    trusted_proxies: [127.0.0.1]
    exceptions:
      - {network: 203.0.113.0/24, block: true}
      - {network: 203.0.113.8/30, exempt: true}
  - {name: all, rate: 10/h, burst: 10, scope: instance}
`
	weightedRoutes = `version: 1
routes:
  - {path: /users/*/export, cost: 4, policies: [api]}
  - {path: /feed, priority: low, policies: [all]}
  - {policies: [api]}
`
)

// routedAgent serves the same routes through the proxy and through forward auth.
type routedAgent struct {
	*running
	proxy, policyFile, routesFile string
}

func startRouted(t *testing.T) *routedAgent {
	upstream := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(upstream.Close)
	a := &routedAgent{proxy: testserver.FreeAddr(t), policyFile: testkit.File(t, networkPolicies), routesFile: testkit.File(t, weightedRoutes)}
	a.running = start(t, "--config.file="+a.policyFile, "--auth.routes-file="+a.routesFile,
		"--proxy.routes-file="+a.routesFile, "--proxy.listen-address="+a.proxy, "--proxy.upstream="+upstream.URL)
	return a
}

// admitted makes up to 12 requests, and stops at the first that is refused.
func (a *routedAgent) admitted(t *testing.T, way, path, key, client string) (n int) {
	t.Helper()
	for ; n < 12; n++ {
		req, _ := http.NewRequest(http.MethodGet, map[string]string{"proxy": "http://" + a.proxy + path, "auth": a.url + "/v1/auth/caddy?routes"}[way], nil)
		req.Header = http.Header{"X-Api-Key": {key}, "X-Forwarded-For": {client}, "X-Forwarded-Method": {"GET"}, "X-Forwarded-Uri": {path}}
		resp, err := http.DefaultClient.Do(req)
		testkit.Must(t, err)
		if resp.Body.Close(); resp.StatusCode != http.StatusOK {
			break
		}
	}
	return n
}

func TestCostsPrioritiesAndNetworksAreTheSameInEachWay(t *testing.T) {
	for _, way := range []string{"proxy", "auth"} {
		a := startRouted(t)
		for i, c := range []struct {
			path, client string
			want         int
		}{
			{"/users/7", "192.0.2.1", 10},
			{"/users/7/export", "192.0.2.1", 2},
			{"/Users/a%2Fb/%65xport", "192.0.2.1", 2},
			{"/users/7", "203.0.113.1", 0},
			{"/users/7", "203.0.113.9", 12},
			{"/users/7", "203.0.113.9, 192.0.2.1", 10},
		} {
			if got := a.admitted(t, way, c.path, fmt.Sprint("key", i), c.client); got != c.want {
				t.Errorf("%s, %+v: %d admitted", way, c, got)
			}
		}
		a.admitted(t, way, "/feed", "", "192.0.2.1")
		if _, _, metrics := call(t, a.url+"/metrics", ""); !strings.Contains(metrics, `policy="all",priority="low"} 1`) {
			t.Errorf("%s: the low route's refusal was not of a low priority", way)
		}
	}
}

func TestACheckGivesItsClientsAddress(t *testing.T) {
	r := start(t, "--config.file="+testkit.File(t, strings.Replace(networkPolicies, "203.0.113.8/30, exempt", "127.0.0.0/8, block", 1)))
	for ip, want := range map[string]int{"": 200, "192.0.2.1": 200, "203.0.113.1": 429, "127.0.0.1": 429, "office": 400} {
		if status, _, body := call(t, r.url+"/v1/check?policy=api&key=k&ip="+ip, ""); status != want {
			t.Errorf("%q: got %d %s, want %d", ip, status, body, want)
		}
	}
}

func TestABadNetworkOrPatternLeavesTheLastGoodFile(t *testing.T) {
	a := startRouted(t)
	testkit.Must(t, os.WriteFile(a.routesFile, []byte(strings.Replace(weightedRoutes, "*", ":id", 1)), 0o600))
	testserver.Eventually(t, "the routes are refused", func() bool { return strings.Contains(a.log.String(), a.routesFile+":3: routes[0].path") })
	testkit.Must(t, os.WriteFile(a.policyFile, []byte(strings.Replace(networkPolicies, "/24", "/42", 1)), 0o600))
	testserver.Eventually(t, "the policies are refused", func() bool {
		return strings.Contains(a.log.String(), a.policyFile+":8: policies[0].exceptions[0].network")
	})
	if exports, blocked := a.admitted(t, "proxy", "/users/7/export", "a", "192.0.2.1"), a.admitted(t, "proxy", "/", "b", "203.0.113.1"); exports != 2 || blocked != 0 {
		t.Errorf("admitted %d exports, and %d from the blocked network", exports, blocked)
	}
}
