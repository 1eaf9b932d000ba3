// Package embedetcd runs a single etcd member inside this process, on loopback.
//
// It is what lets `controller run` and the demo start with nothing installed. The member is an
// ordinary etcd to its clients, with no peers, no JSON gateway, and a bounded history. Its log
// is cut down to errors, and goes to the controller's own.
package embedetcd
