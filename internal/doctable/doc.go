// Package doctable lets a command that measures something write its table into the manual.
//
// A page marks the place for a table named speed with two comments, each on a line of its own:
//
//	<!-- speed -->
//	<!-- /speed -->
package doctable
