// Package chaos breaks a whole installation at random, and checks that requests never notice and
// that it always recovers. docs/reliability.md has the method.
package chaos
