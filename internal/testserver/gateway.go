package testserver

import (
	"os"
	"path/filepath"
	"strings"
)

// Rewrite copies a file into dir, replacing each old text with the new one after it, and returns
// the copy's path. It fails if an old text is absent, so that a test cannot drift from the file.
func Rewrite(t TB, file, dir string, oldNew ...string) string {
	t.Helper()
	data, err := os.ReadFile(file)
	must(t, err)
	for i := 0; i < len(oldNew); i += 2 {
		if !strings.Contains(string(data), oldNew[i]) {
			t.Fatalf("%s has no %q", file, oldNew[i])
		}
	}
	path := filepath.Join(dir, filepath.Base(file))
	must(t, os.WriteFile(path, []byte(strings.NewReplacer(oldNew...).Replace(string(data))), 0o600))
	return path
}

// StartNginx runs a configuration that has `daemon off` and listens on addr. Relative paths in it
// start at its folder.
func StartNginx(t TB, config, addr string) *Process {
	t.Helper()
	// Under root, workers would run as a user who cannot read the test's files.
	return Start(t, Listens(addr), "nginx", "-p", filepath.Dir(config), "-e", "stderr", "-c", config, "-g", "master_process off;")
}

// StartHAProxy runs a configuration that listens on addr.
func StartHAProxy(t TB, config, addr string) *Process {
	t.Helper()
	return Start(t, Listens(addr), "haproxy", "-db", "-f", config)
}

// StartCaddy runs a Caddyfile that listens on addrs with the Caddy at the path program,
// and keeps Caddy's own files beside it.
func StartCaddy(t TB, program, caddyfile string, addrs ...string) *Process {
	t.Helper()
	ready := func() bool {
		for _, addr := range addrs {
			if !Listens(addr)() {
				return false
			}
		}
		return true
	}
	dir := filepath.Dir(caddyfile)
	return Start(t, ready, "env", "XDG_CONFIG_HOME="+dir, "XDG_DATA_HOME="+dir, program, "run", "--config", caddyfile)
}
