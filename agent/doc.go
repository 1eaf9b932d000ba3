// Package agent is the limiter that a service embeds. An Agent holds one Limiter for each policy,
// keeps it current from etcd or a policy file, and exports the metrics that the controller reads.
//
// No request waits on etcd or the controller. While either is down the last good setting stays in
// force, and a Limiter that has no policy admits everything.
//
// Each source of policies hands its latest to one update, which lays them over one another and
// gives every Limiter its orders. Package adaptive turns those into the agent's share of the limit.
// While there is traffic, one goroutine measures each Limiter twice a second, and tells etcd when
// its load has changed. A request touches only its Limiter.
//
// Packages httplimit and grpclimit put a Limiter in front of HTTP and gRPC handlers.
package agent
