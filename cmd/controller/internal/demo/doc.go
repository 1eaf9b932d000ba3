// Package demo is `controller demo`: the whole loop in one process, with nothing to install.
//
// Run starts an embedded etcd, a small fleet with an agent in each instance, and a controller with
// its console. Signals come from a child Prometheus if there is one on PATH, and else from scraping.
// It then plays a loadgen.Scenario against the fleet, and prints a line for each second.
package demo
