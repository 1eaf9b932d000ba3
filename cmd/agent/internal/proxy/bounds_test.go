package proxy

import (
	"strings"
	"testing"

	"github.com/flyball/flyball/internal/testkit"
)

func TestARoutesFileTakesBoundedMemory(t *testing.T) {
	read := func(path string) error {
		_, err := LoadRoutes(path)
		return err
	}
	testkit.MustRefuseOversizedYAML(t, "routes", read)
	methods := "{policies: [], methods: [" + strings.Repeat("PUT, ", 50_000) + "GET]}"
	testkit.MustRefuse(t, "methods", read, testkit.File(t, "version: 1\nroutes: ["+methods+"]"), "at most 32 methods")
	testkit.MustReadLinearly(t, read, "version: 1\nroutes:\n", "- {path: /api/%d, policies: [p]}\n", 100)
}
