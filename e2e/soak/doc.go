// Package soak runs a fleet whose keys, policies and agents keep changing, and checks that nothing
// piles up. It also measures how fast etcd grows. docs/reliability.md has the method.
package soak
