package testserver

import (
	"os/exec"
	"strings"
	"sync"
)

// Program returns the path of this module's "agent" or "controller", built from the source as it is now.
func Program(t TB, name string) string {
	t.Helper()
	return goTool(t, "github.com/flyball/flyball/cmd/"+name)
}

// toolPaths remembers goTool's answers, since even a cached build takes a second to check.
var toolPaths sync.Map

// goTool returns the path of one of go.mod's tools in Go's cache, and builds it if it is not there.
func goTool(t TB, name string) string {
	t.Helper()
	skipIfShort(t, name)
	if path, ok := toolPaths.Load(name); ok {
		return path.(string)
	}
	var complaints strings.Builder
	command := exec.Command("go", "tool", "-n", name)
	command.Stderr = &complaints
	out, err := command.Output()
	if err != nil {
		t.Fatalf("building %s: %v\n%s", name, err, &complaints)
	}
	path := strings.TrimSpace(string(out))
	toolPaths.Store(name, path)
	return path
}
