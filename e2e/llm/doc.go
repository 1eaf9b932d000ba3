// Package llm tests the built proxy in front of stand-ins for model servers, with their vendors' own clients.
// It is a module of its own, so that those clients stay out of flyball's go.mod.
package llm
