// Package redisstore keeps allowances in Redis, so that a fleet of agents shares each one.
//
// There are two tiers. A script (allowance.lua) changes allowances atomically, by Redis's clock.
// In front of it each process draws tokens in advance for its hot keys, remembers refusals, and sends the
// calls that remain in shared round trips. A call is sent until it is answered, and leaves a receipt
// so that it takes effect once. What a policy's fallback admits meanwhile is a debt, paid by such a call.
//
// Services use it through package redislimit. docs/redis.md gives the bounds and the stored format.
package redisstore
