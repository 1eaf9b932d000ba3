// Package nacos follows policy files that are kept as configs in Nacos, through its official SDK.
//
// A [Source] is an agent.Config.Source, so it feeds an embedded agent directly. For the controller
// and the agent program, cmd/nacos-sync keeps a folder in step with one.
//
// It is a module of its own, so that only those who use Nacos carry the SDK.
package nacos
