// Package report writes the outcome of `sim run` as a table or as a page of charts.
//
// A [Report] holds several runs of one scenario, and is itself the JSON output, which the controller's
// simulate tool gives too. The terminal and the page show the same [Report.Table]. The page is one file
// that loads nothing else, so it can be mailed or archived.
package report
