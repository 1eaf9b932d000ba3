package embedetcd

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/flyball/flyball/internal/testkit"
)

func TestTheRolesAreTheDocumentedOnes(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/controller.md")
	testkit.Must(t, err)
	documented := regexp.MustCompile(`grant-permission .*`).FindAllString(string(page), -1)
	var granted []string
	for role, permissions := range roles("/flyball") {
		for _, p := range permissions {
			granted = append(granted, fmt.Sprintf("grant-permission %s --prefix %s %s", role, strings.ToLower(p.PermType.String()), p.Key))
		}
	}
	slices.Sort(documented)
	slices.Sort(granted)
	if !slices.Equal(granted, documented) {
		t.Errorf("granted %q\ndocumented %q", granted, documented)
	}
}
