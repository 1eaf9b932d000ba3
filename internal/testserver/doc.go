// Package testserver runs real servers for tests and benchmarks, as child processes on free
// loopback ports. Each is stopped when its test ends, or when the test binary dies. Under -short,
// a test that asks for one is skipped.
//
// To add a server, write a file like prometheus.go and a line in scripts/programs.txt.
package testserver
