// Package loop is the running controller: the I/O around adaptive.Controller, and the status that
// the console, the commands and the API show.
//
// Every [Controller], leader or standby, follows the policy file (file.go), copies what it needs of
// etcd, reads signals (sampler.go) and plans replicas (forecast.go, replicas.go). Each has a goroutine
// of its own and keeps its latest result, so no tick waits for a signal.
//
// The one that wins the election also runs a leader (leader.go). At each tick that
//
//  1. picks the policies: the file's, if its mandate allows that (mandate.go, stance.go);
//  2. steps one adaptive.Controller for each, with the readings, the reports and the overrides;
//  3. publishes the settings that changed, and the decisions behind them;
//  4. adds the notable decisions and any edits to the history (journal.go, changes.go).
//
// A [Status] says what is in force and why. A Controller makes one from its copies, and [ReadStatus]
// from etcd alone.
package loop
