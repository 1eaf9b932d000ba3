// Package watch follows settings, in etcd or in policy files, and delivers them as whole snapshots.
//
// [Etcd] follows the keys that agents obey. [Policies] polls policy files and folders, and also delivers
// a snapshot when a scheduled event begins or ends. [Texts] does that for files from elsewhere.
// [Path] is the same polling for any other file or folder.
//
// Whatever goes wrong, the last good value stays: a bad value is refused, an outage changes
// nothing, and an etcd that has lost its data does not take the policies with it.
package watch
