// Package auth answers gateways, which ask about each request before they forward it. nginx, Caddy, Traefik
// and Envoy ask /v1/auth/NAME, and packages spoe and extproc bring the same Question in other protocols.
// docs/gateways.md has their configurations.
//
// A Question describes the client's request, and names policies in its query, or asks for the routes file
// to pick them. The handler rebuilds the client's request, so that keys and priorities are read as in the
// middleware. A gateway that reports the ends of requests gets permits, and any other the rates alone.
//
// A new gateway that speaks HTTP is one entry in Mount and, if it asks in a new way, a field of the type gateway.
package auth
