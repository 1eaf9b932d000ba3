// Package redisstore keeps allowances in Redis, so that a fleet of agents shares each one.
//
// There are two tiers. A script (allowance.lua) changes allowances atomically, by Redis's clock.
// In front of it each process draws tokens in advance for its hot keys, remembers refusals, and sends the
// calls that remain in shared round trips. A call is sent until it is answered, and leaves a receipt
// so that it takes effect once. What a policy's fallback admits meanwhile is a debt, paid by such a call.
//
// Services use it through package redislimit. docs/quotas.md gives the bounds.
//
// Checks, gateways and CheckAll ask about several policies together; the proxy, the middleware and AcquireAll
// ask in turn. An ended request's place is free at once at its agent, and a round trip later at the others.
//
// # Advances and changes
//
// An advance covers about 50 ms of an agent's demand, and ends with its window. A remembered refusal lasts
// a second at most. A new rule ends both. Each key records the rule that it was last charged by, so agents
// that briefly disagree do not reset each other. Nothing scans Redis: a key's first request under a new
// rule, even a refused one, rewrites its expiry. On a change to this scope, or of shards, a key starts from
// the fraction used at the first agent to see it; on a change away, each agent goes on from what it last heard.
//
// # Failure
//
// A late reply or an error opens a node's breaker, until a trial write is answered in time. After one node
// of a cluster times out, the others rest for a third of the timeout, so that a request under several
// policies does not wait for each in turn. Agents count each other in Redis to find their shares. One that
// was never counted takes the controller's share, or else a tenth. For its first 10 s, an agent gives a key
// that it has not heard of only one request and its share of what is earned. An agent owes at most its share
// of the capacity and one request, and a debt counts in the window in which it was admitted. Running
// requests are not stopped, so a fleet can be over a key's cap on concurrency until they end.
//
// A call can take effect twice only if its reply is lost, and its receipt then expires or its slot is moving.
//
// # Keys
//
// Every key expires. HASH is the first 32 hex digits of the key's SHA-256, or "all" for a policy with none.
//
//	flyball:v1:POLICY:HASH         an allowance; its shards after the first add :N
//	flyball:v1:POLICY:HASH:places  32 bytes for each agent, as places.lua packs them
//	flyball:v1:POLICY:agents       the agents that use the policy
//	flyball:v1:{...}               the trial write, and receipts: a call's number as a double, then its reply
//
// An allowance is 57 bytes: the algorithm's number, then seven little-endian doubles. They are the capacity,
// the rate a second, the window, what is used, the previous window's count (for a calendar, its end), and the
// times of writing and expiry in microseconds.
//
// To run the tests on Valkey, set FLYBALL_REDIS_SERVER=valkey-server.
package redisstore
