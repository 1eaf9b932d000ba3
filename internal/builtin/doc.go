// Package builtin defines the signals that are read from the agents' own metrics. Prometheus queries,
// the scraper and the simulator all follow it, so a new one takes a row in All, and a target in policy.Adapt.
package builtin
