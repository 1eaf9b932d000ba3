// Package etcdstore keeps flyball's shared state in etcd, under one prefix. internal/wire has the
// layout of the keys, and the records that they hold.
//
// A [Store] is one connection, and there are three kinds of writer:
//
//   - A controller that wins [Store.Campaign] has a [Term], through which it publishes settings.
//     Each write is one that etcd refuses unless the term still leads.
//   - An agent keeps its records under a lease with a [Registration]. A [Fleet] follows them all.
//   - An operator's [Change] sets or ends an override, under a lease that expires with it.
//
// Every call has a deadline of its own, and a Store outlives any outage of etcd: whatever follows
// or holds keys starts again from a fresh listing or lease, and so also survives a restore.
package etcdstore
