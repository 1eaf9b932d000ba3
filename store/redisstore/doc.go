// Package redisstore keeps allowances in Redis, so that a fleet of agents shares each one.
//
// There are two tiers. A script (allowance.lua) changes allowances atomically, by Redis's clock.
// In front of it each process leases tokens for its hot keys, remembers refusals, and sends the
// calls that remain in shared round trips. No call is ever sent twice, so none is charged twice.
//
// Services use it through package redislimit. docs/redis.md gives the bounds and the stored format.
package redisstore
