// Package redislimit gives an agent its Redis, for policies with `scope: redis`: every agent then
// draws on one allowance, per policy or per key. Pass the Client from New as agent.Config.Redis.
//
// It is a package of its own so that a service which does not import it links no Redis client.
// docs/quotas.md gives the bounds, and says what happens while Redis is slow or down.
package redislimit
