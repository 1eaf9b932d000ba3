// Package permits gives the guard, concurrency caps and the queue to callers that cannot link the library.
//
// A Keeper acquires an agent.Permit on a caller's behalf, and hands out an unguessable token for it. The
// token comes back when the request ends: through /v1/done, in a gateway's log line sent as a datagram,
// or on Envoy's stream. The first end counts, and any other does nothing.
//
// Caddy stops listening when its client hangs up, so a token may never reach it. It gives each request a Name
// instead, and ends it by that. Such an end can arrive before the question, so recent ones are remembered.
//
// Package ends says when a permit expires, and when ends have stopped so that the rate alone decides.
// An expired permit holds no place and gives no latency, but is remembered while there is room, so that
// a late end can still settle its cost.
package permits
