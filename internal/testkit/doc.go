// Package testkit has the few lines that the tests of many packages need.
// Real servers are in package testserver.
package testkit
