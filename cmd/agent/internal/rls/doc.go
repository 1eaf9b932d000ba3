// Package rls is Envoy's rate limit service, version 3, on an agent's limiters. See docs/envoy.md.
//
// Each descriptor of a call becomes a check of one limiter, in one of three ways: it names a policy
// (policies.go), matches a rule in envoyproxy/ratelimit's YAML (rules.go), or brings a limit of its
// own (overrides.go). Rules and overrides are policies too, which the Service adds to the agent.
//
// All the checks are then decided, and if the call is refused, their charges are taken back. This is
// Envoy's rule and not agent.CheckAll's: a spent quota refuses only when every quota is spent, and
// a descriptor may refund hits, report hits that stay charged, or only ask whether there is room.
package rls
