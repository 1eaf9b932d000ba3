// Package rls is Envoy's rate limit service, version 3, on an agent's limiters. See docs/gateways.md.
//
// Each descriptor of a call becomes a check of one limiter, in one of three ways: it names a policy
// (policies.go), matches a rule in envoyproxy/ratelimit's YAML (rules.go), or brings a limit of its
// own (overrides.go). Rules and overrides are policies too, which the Service adds to the agent.
//
// All the checks are then decided, and if the call is refused, their charges are taken back. This is
// Envoy's rule and not agent.CheckAll's: a spent quota refuses only when every quota is spent, and
// a descriptor may refund hits, report hits that stay charged, or only ask whether there is room.
//
// In an answer, current_limit is this agent's share, in a unit that Envoy has: 10/30s reads as 20 a minute.
// duration_until_reset is until a refused request could pass, or else until the allowance is whole.
// Refunds, settlements and questions that find room are not counted as requests.
//
// # Small differences from envoyproxy/ratelimit
//
//   - A descriptor's limit has its own count, where there it shares the rule's. Above 10,000,000 it may be
//     0.005% generous. An agent takes 64 different periods, and honours unit_multiplier.
//   - Zero hits are over the limit when it is exactly used up.
//   - Hits that do not fit still use up their own window.
//   - A value that is not UTF-8 is limited, with ? for each byte outside ASCII, where there the call fails.
//   - The key a_b does not match the key a with the value b, and keys in Redis never collide.
//   - A second YAML document, * in a key and an empty folder are errors, and the files' size is bounded.
package rls
