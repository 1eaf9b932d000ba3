// Package etcdflags defines the flags that say how to reach etcd.
package etcdflags
