// Package nacos follows policy files that are kept as configs in Nacos, through its official SDK.
//
// A [Source] is an agent.Config.Source, so it feeds an embedded agent directly. For the controller
// and the agent program, cmd/nacos-sync keeps a folder in step with one.
//
// It is a module of its own, so that only those who use Nacos carry the SDK.
//
// A change is in force within 100 ms of the SDK hearing of it. The SDK can miss one, so each config is also
// read every 5 s. If Nacos is down at the start, a Source has any snapshots in the SDK's CacheDir, and
// nacos-sync leaves its folder as it is. nacos-sync keeps the SDK's log in that folder's .nacos.
//
// The SDK (v2.3.2) has a data race of its own when it reconnects, which tests under -race may report.
package nacos
