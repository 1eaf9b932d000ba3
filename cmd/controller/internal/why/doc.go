// Package why answers "why is this client refused?", for the command line and for MCP.
//
// etcd has the rules, but only the agents know what a key has used and when it was refused. So [Ask]
// puts a question to them through etcd, with the key encrypted for each, and reads their answers there.
// An agent reads its own memory or its own Redis, so the asker needs to reach nothing but etcd.
package why
