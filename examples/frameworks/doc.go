// Package frameworks shows httplimit under gin, chi and echo. docs/library.md quotes it.
// It is a module of its own, so that flyball requires none of them.
package frameworks
