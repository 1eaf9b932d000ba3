package envoyconfig

import (
	"testing"

	"github.com/flyball/flyball/internal/testkit"
)

func TestAFileTakesBoundedMemory(t *testing.T) {
	read := func(path string) error {
		_, err := (&Source{Path: path}).Load()
		return err
	}
	testkit.MustRefuseOversizedYAML(t, "descriptors", read)
	testkit.MustReadLinearly(t, read, "domain: d\ndescriptors:\n", "- {key: k, value: v%d, rate_limit: {unit: second, requests_per_unit: 5}}\n", 1000)
}
