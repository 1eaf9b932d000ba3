// Package mirror keeps decoded copies of what etcd holds. It does no I/O: store/etcdstore follows
// a directory, and hands over each [Update].
//
// A [Dir] copies one directory whose values are all one type of record. [Control] is built from
// three of them, and turns the directory that agents follow into snapshots.
package mirror
