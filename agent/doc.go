// Package agent is the limiter that a service embeds. An Agent holds one Limiter for each policy,
// keeps it current from etcd or a policy file, and exports the metrics that the controller reads.
//
// No request waits on etcd or the controller. While either is down the last good setting stays in
// force, and a Limiter that has no policy admits everything.
//
// Packages httplimit and grpclimit put a Limiter in front of HTTP and gRPC handlers.
package agent
