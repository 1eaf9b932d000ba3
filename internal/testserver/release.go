package testserver

import (
	"os"
	"os/exec"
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
