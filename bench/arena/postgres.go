package main

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/flyball/flyball/bench/internal/scope"
	"github.com/flyball/flyball/internal/testserver"
)

// nobody is the user and the group that PostgreSQL runs as in place of root, which it refuses.
const nobody = 65534

// startPostgres starts an empty database on the service's core, and returns its URL.
func (m *machine) startPostgres(t *scope.T) string {
	home := t.TempDir()
	program := func(name string) []string { return []string{testserver.Find(t, name)} }
	if os.Geteuid() == 0 {
		t.Must(os.Chown(home, nobody, nobody))
		program = func(name string) []string { return m.asNobody(t, testserver.Find(t, name), home) }
	}
	data, addr := filepath.Join(home, "data"), testserver.FreeAddr(t)
	host, port, err := net.SplitHostPort(addr)
	t.Must(err)
	command(t, append(program("initdb"), "--pgdata", data, "--username", "arena", "--auth", "trust", "--no-locale", "--no-sync")...)

	lock := filepath.Join(data, "postmaster.pid") // its first line is the process id, and its last the state
	ready := func() bool {
		text, _ := os.ReadFile(lock)
		return strings.HasSuffix(strings.TrimSpace(string(text)), "ready")
	}
	// Without -k "", it would want a socket in a directory of the system's.
	daemon(t, ready, m.on(1, append(program("postgres"), "-D", data, "-h", host, "-p", port, "-k", "", "-c", "fsync=off")...)...)

	text, err := os.ReadFile(lock)
	t.Must(err)
	pid, err := strconv.Atoi(strings.Fields(string(text))[0])
	t.Must(err)
	t.Cleanup(func() { // if it were only killed, it would leave its shared memory behind
		if syscall.Kill(pid, syscall.SIGQUIT) == nil {
			testserver.Eventually(t, "PostgreSQL to stop", func() bool { return syscall.Kill(pid, 0) != nil })
		}
	})
	return "postgres://arena@" + addr + "/postgres"
}

// asNobody returns a command line that runs a program as nobody. If the program was fetched into a
// checkout that only root can enter, it runs from a copy in home.
func (m *machine) asNobody(t *scope.T, program, home string) []string {
	id := strconv.Itoa(nobody)
	prefix := []string{"setpriv", "--reuid", id, "--regid", id, "--clear-groups"}
	if exec.Command(prefix[0], slices.Concat(prefix[1:], []string{"test", "-x", program})...).Run() == nil {
		return append(prefix, program)
	}
	copied := filepath.Join(home, "bin", filepath.Base(program))
	if _, err := os.Stat(copied); err != nil {
		tools := filepath.Join(m.root, ".tools")
		command(t, "cp", "-a", filepath.Join(tools, "bin"), filepath.Join(tools, "root"), home)
	}
	return append(prefix, copied)
}
