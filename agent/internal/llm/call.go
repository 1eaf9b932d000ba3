package llm

import (
	"net/http"
	"slices"
	"strings"
)

// Call is what a request wants of the server.
type Call int

// The kinds of Call.
const (
	// Generate has a model work, and the answer shows how much.
	Generate Call = iota
	// Background has it work after the answer has ended.
	Background
	// Inquire seems to need no model: it has no body, or asks for a count of tokens.
	Inquire
	// Fetch gets a stored answer, whose usage is that of the call that made it.
	Fetch
)

// callOf never finds a Fetch in a request that could hold a prompt, since a server may heed neither
// the method nor all of the path.
func callOf(r *http.Request) Call {
	inPath := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(r.URL.Path, part) })
	}
	switch {
	case r.ContentLength == 0 && inPath("/responses/", "/completions/", "/interactions/", "/files/", "/batches/"):
		return Fetch
	case r.ContentLength == 0 || inPath("/count_tokens", "/input_tokens", ":countTokens", "/tokenize"):
		return Inquire
	}
	return Generate
}
