package testserver

import (
	"os"
	"os/exec"
	"strings"
)

// etcdRelease is the programs of one release of etcd. Any release's etcdctl serves as the client.
type etcdRelease struct {
	server func(TB) string
	// restorer has the command "snapshot restore".
	restorer func(TB) string
}

// chosenRelease is the installed etcd, unless FLYBALL_ETCD is "linked".
func chosenRelease(t TB) etcdRelease {
	t.Helper()
	switch name := os.Getenv("FLYBALL_ETCD"); name {
	case "", "installed":
		return installedRelease()
	case "linked":
		return linkedRelease()
	default:
		t.Fatalf("FLYBALL_ETCD is %q, and must be installed or linked", name)
		return etcdRelease{}
	}
}

func installedRelease() etcdRelease {
	return etcdRelease{
		server: func(t TB) string { return Find(t, "etcd") },
		restorer: func(t TB) string {
			if path, err := exec.LookPath("etcdutl"); err == nil {
				return path // etcd 3.6 moved the command there
			}
			return Find(t, "etcdctl")
		},
	}
}

// linkedRelease is the release that the controller embeds, as programs of their own.
func linkedRelease() etcdRelease {
	return etcdRelease{
		server:   func(t TB) string { return goTool(t, "go.etcd.io/etcd/server/v3") },
		restorer: func(t TB) string { return goTool(t, "go.etcd.io/etcd/etcdutl/v3") },
	}
}

// Program returns the path of this module's "agent" or "controller", built from the source as it is now.
// Go's cache keeps it, so it is built once however many tests ask.
func Program(t TB, name string) string {
	t.Helper()
	return goTool(t, "github.com/flyball/flyball/cmd/"+name)
}

// goTool returns the path of one of go.mod's tools in Go's cache, and builds it if it is not there.
func goTool(t TB, name string) string {
	t.Helper()
	skipIfShort(t, name)
	var complaints strings.Builder
	command := exec.Command("go", "tool", "-n", name)
	command.Stderr = &complaints
	path, err := command.Output()
	if err != nil {
		t.Fatalf("building %s: %v\n%s", name, err, &complaints)
	}
	return strings.TrimSpace(string(path))
}
