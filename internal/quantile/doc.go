// Package quantile estimates a quantile from a histogram, as PromQL's histogram_quantile does.
//
// The scraper and the simulator use it, so that their p99 is the one that Prometheus would give.
package quantile
