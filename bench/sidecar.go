package main

import (
	"fmt"
	"strings"

	"github.com/flyball/flyball/bench/internal/scope"
)

const perAPIKey = perKey + ", key: 'header:X-Api-Key'"

// sidecarRows load the agent program over loopback. Each peer has a process of its own too.
func sidecarRows() []row {
	const unit = "requests/s"
	return append([]row{
		throughputRow("/v1/check, 1,000 keys", unit, 0.9, checks(0)),
		throughputRow("/v1/check, JSON batch of 2", unit, 0.8, checks(2)),
		throughputRow("/v1/acquire and /v1/done, with the guard, each call counted", unit, 0.9, acquires),
		throughputRow("Forward auth, 1,000 keys", unit, 0, forwardAuth),
	}, proxyRows()...)
}

// checks puts them in the query if batch is zero.
func checks(batch int) func(*scope.T) []contender {
	return func(t *scope.T) []contender {
		addr := startSidecar(t, perAPIKey)
		var requests [][]byte
		var pending []string
		for _, key := range userKeys(1000) {
			if batch == 0 {
				requests = append(requests, request("/v1/check?policy=p0&key="+key, "", ""))
				continue
			}
			pending = append(pending, fmt.Sprintf(`{"policy":"p0","key":%q}`, key))
			if len(pending) == batch {
				body := `{"checks":[` + strings.Join(pending, ",") + "]}"
				requests, pending = append(requests, request("/v1/check", "Content-Type: application/json\r\n", body)), nil
			}
		}
		return []contender{
			{"flyball", requestsPerSecond(addr, requests...)},
			{"do-nothing handler", requestsPerSecond(startBareServer(t), requests...)},
		}
	}
}

// forwardAuth sends the same headers to the agent's health check.
func forwardAuth(t *scope.T) []contender {
	addr := startSidecar(t, perAPIKey)
	asking := func(target string) func(*scope.T) float64 {
		const forwarded = "X-Forwarded-For: 192.0.2.1\r\nX-Forwarded-Method: GET\r\nX-Forwarded-Host: shop\r\nX-Forwarded-Uri: /cart\r\n"
		var requests [][]byte
		for _, key := range userKeys(1000) {
			requests = append(requests, request(target, forwarded+"X-Api-Key: "+key+"\r\n", ""))
		}
		return requestsPerSecond(addr, requests...)
	}
	return []contender{{"flyball", asking("/v1/auth/caddy?policy=p0")}, {"its /-/healthy", asking("/-/healthy")}}
}

// startSidecar runs the agent with one policy, p0, that has the given fields.
func startSidecar(t *scope.T, fields string, flags ...string) string {
	return startProgram(t, "agent", append(flags, "--config.file="+t.File("flyball.yaml", policyFile(1, fields)))...)
}
