// Package auth is forward auth: /v1/auth/NAME, where nginx, Caddy, Traefik or Envoy asks about each
// request before it forwards it. docs/gateways.md has their configurations.
//
// The gateway's request describes the client's in headers, and names policies in its query, or asks
// for the routes file to pick them. The handler rebuilds the client's request, so that keys and
// priorities are read as in the middleware, and asks agent.CheckAll. Only rates apply, since no
// gateway says when a request ends.
//
// A new gateway is one entry in Mount and, if it asks in a new way, a field of the type gateway.
package auth
