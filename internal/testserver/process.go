package testserver

import (
	"errors"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// patience is how long a server, or a condition, may take on a busy machine.
const patience = time.Minute

// TB is the part of testing.TB that this package needs, so that a benchmark program can use it too.
type TB interface {
	Helper()
	Cleanup(func())
	TempDir() string
	Failed() bool
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
	Skipf(format string, args ...any)
}

// Find returns the path of a program, from PATH or else from the repository's .tools/bin.
// Without it the test is skipped, or fails if CI is set. Under -short it is always skipped.
func Find(t TB, program string) string {
	t.Helper()
	skipIfShort(t, program)
	if path, err := exec.LookPath(program); err == nil {
		return path
	}
	if path := fetched(t, "bin", program); path != "" {
		return path
	}
	if os.Getenv("CI") != "" {
		t.Fatalf("%s is not installed", program)
	}
	t.Skipf("%s is not installed: run `make test`, which installs it", program)
	return ""
}

// FindConda returns the path of a program that `make conda` fetches. Without it the test is skipped,
// since not every machine has micromamba, or fails if FLYBALL_CONDA is set.
func FindConda(t TB, program string) string {
	t.Helper()
	skipIfShort(t, program)
	if path := fetched(t, "conda/bin", program); path != "" {
		return path
	}
	if os.Getenv("FLYBALL_CONDA") != "" {
		t.Fatalf("%s is not installed", program)
	}
	t.Skipf("%s is not installed: run `make conda`, which needs micromamba", program)
	return ""
}

// fetched returns the path of a program in a folder of the repository's .tools, or "" if it is not there.
func fetched(t TB, folder, program string) string {
	dir, err := os.Getwd()
	must(t, err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if path, err := exec.LookPath(filepath.Join(dir, ".tools", folder, program)); err == nil {
			return path
		}
	}
	return ""
}

// skipIfShort keeps every test that needs a server out of `make quick`, with no line in the test.
func skipIfShort(t TB, program string) {
	t.Helper()
	if testing.Testing() && testing.Short() { // Short panics outside a test, as in the benchmark program
		t.Skipf("needs %s", program)
	}
}

// FreeAddr returns a loopback host:port that nothing listens on, over TCP or UDP. An agent takes both.
func FreeAddr(t TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	twin, err := net.ListenPacket("udp", listener.Addr().String())
	if errors.Is(err, syscall.EADDRINUSE) {
		return FreeAddr(t)
	}
	must(t, err)
	twin.Close()
	// Closing a connection from this end leaves the port in TIME_WAIT. For a minute the kernel
	// gives it to nobody who asks for any port, while a server that names it can have it.
	client, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	defer client.Close()
	server, err := listener.Accept()
	must(t, err)
	server.Close()
	return listener.Addr().String()
}

// Eventually waits until done returns true, and fails the test if that takes a minute.
func Eventually(t TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Answers returns a readiness check that passes when a GET of url gives 200.
func Answers(url string) func() bool {
	client := &http.Client{Timeout: time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	return func() bool {
		response, err := client.Get(url)
		if err != nil {
			return false
		}
		response.Body.Close()
		return response.StatusCode == http.StatusOK
	}
}

// Listens returns a readiness check that passes when addr accepts a connection.
func Listens(addr string) func() bool {
	return func() bool {
		conn, err := net.DialTimeout("tcp", addr, time.Second)
		return err == nil && conn.Close() == nil
	}
}

// Process is a running server. Its methods are for the test's own goroutine.
type Process struct {
	t       TB
	command []string
	ready   func() bool
	output  tail

	group  int           // of the server and its children
	exited chan struct{} // closed once all of them have gone
	kill   func()        // nil while stopped
}

// watchdog kills a process group once its own input closes, which the kernel sees to however the
// test binary ends. It is outside that group, so that Freeze spares it.
const watchdog = `read -r _; kill -s KILL -- "-$0"`

// Start runs a program, found as Find does unless it is a path, and waits until ready returns true.
// If the test fails, the end of the program's output is logged.
func Start(t TB, ready func() bool, program string, args ...string) *Process {
	t.Helper()
	p := &Process{t: t, command: append([]string{Find(t, program)}, args...), ready: ready}
	t.Cleanup(func() {
		if p.Stop(); t.Failed() {
			lines := strings.Split(p.Output(), "\n")
			t.Logf("%s ended with:\n%s", filepath.Base(program), strings.Join(lines[max(0, len(lines)-15):], "\n"))
		}
	})
	p.Restart()
	return p
}

// Restart stops the server if it is running, and starts it with the same ports and data.
func (p *Process) Restart() {
	p.t.Helper()
	p.Stop()
	server := exec.Command(p.command[0], p.command[1:]...)
	// Output goes through a pipe, so that Wait returns only once every process in the group is gone.
	server.Stdout, server.Stderr, server.WaitDelay = &p.output, &p.output, 5*time.Second
	server.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	must(p.t, server.Start())
	exited := make(chan struct{})
	go func() {
		_ = server.Wait() // its output says why
		close(exited)
	}()

	guard := exec.Command("sh", "-c", watchdog, strconv.Itoa(server.Process.Pid))
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := guard.StdinPipe()
	if err == nil {
		err = guard.Start()
	}
	if err != nil {
		_ = server.Process.Kill()
	}
	must(p.t, err)
	p.group, p.exited = server.Process.Pid, exited
	p.kill = func() {
		lifeline.Close()
		_ = guard.Wait() // it fails if the group has gone already
		<-exited
	}
	Eventually(p.t, p.command[0]+" to start", func() bool {
		select {
		case <-exited:
			p.t.Fatalf("%s exited", p.command[0])
		default:
		}
		return p.ready()
	})
}

// Stop kills the server, as a crash would.
func (p *Process) Stop() {
	if p.kill != nil {
		p.kill()
		p.kill = nil
	}
}

// Freeze suspends the server. Its sockets stay open, and answer nothing.
func (p *Process) Freeze() { p.signal(syscall.SIGSTOP) }

// Thaw ends a Freeze.
func (p *Process) Thaw() { p.signal(syscall.SIGCONT) }

func (p *Process) signal(signal syscall.Signal) {
	select {
	case <-p.exited: // the group's number may be another's by now
	default:
		_ = syscall.Kill(-p.group, signal)
	}
}

// Output is the end of what the server has printed.
func (p *Process) Output() string {
	p.output.mu.Lock()
	defer p.output.mu.Unlock()
	return string(p.output.bytes)
}

// tail keeps the last megabyte written to it.
type tail struct {
	mu    sync.Mutex
	bytes []byte
}

func (w *tail) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.bytes = append(w.bytes[max(0, len(w.bytes)-1<<20):], p...)
	return len(p), nil
}

func must(t TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("testserver: %v", err)
	}
}
