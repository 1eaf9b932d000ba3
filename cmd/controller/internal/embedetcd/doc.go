// Package embedetcd runs an etcd member inside this process.
//
// Alone, it listens on loopback with no authentication, which lets `controller run` and the demo start
// with nothing installed. In a Cluster it serves the network, only with mutual TLS and the roles of
// docs/controller.md. Either way it bounds its history and its file, and its errors go to the controller's log.
//
// A cluster's two ports are served by this package and not by etcd. So the clients' port opens only once
// the roles are in force, and the peers' port answers before the member has any data.
//
// A member with no data is blank, and says so when asked. It asks the others to take it in, which they do
// under a new ID, since it has forgotten its votes. A cluster is founded only by the first member, and only
// when every other says that it is blank. Silence is never taken for that, so there is never a second cluster.
// A member that joins is blank again if it stops before it has a vote, and it stops if the quorum is lost by then.
package embedetcd
