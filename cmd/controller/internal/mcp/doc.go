// Package mcp lets an AI assistant read flyball's state, try changes in the simulator and, if it is
// allowed to, pin a limit. [New] lists the tools, and docs/operations.md says how to set it up.
//
// The server keeps no state. It reads from the controller's HTTP API if it has the address, and
// otherwise from etcd, which lacks live readings. Pins go straight to etcd, as an operator's do, but
// only within a policy's bounds and never over someone else's.
package mcp
