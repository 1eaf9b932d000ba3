// Package handle is the part of an agent.Limiter that only flyball's own integrations use: the
// parameters in force, the rank that a context carries, and the steps of deciding one request under
// several policies, all or nothing.
//
// An agent.Limiter embeds a Handle. A Handle has no exported method, so it adds nothing to what users
// see, but the functions here can reach it.
package handle
