// Package e2e tests the whole loop: the controller, etcd and Prometheus as separate processes, and
// agents under an open-loop load. Run it with -v to see what it measures; -short skips it.
package e2e
