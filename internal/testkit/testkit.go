package testkit

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Slow marks a test that takes more than about a second, which -short, and so `make quick`, leaves out.
// Package testserver already does that for a test that needs a server.
func Slow(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("slow")
	}
}

// File returns the path of a temporary file that holds text.
func File(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// Replace changes a file in one step, so that nothing reads half of it.
func Replace(t testing.TB, path, text string) {
	t.Helper()
	Must(t, os.WriteFile(path+".new", []byte(text), 0o600))
	Must(t, os.Rename(path+".new", path))
}

// Log collects output that a test reads while it is being written. The zero Log is empty.
type Log struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// Has reports whether text has been written.
func (l *Log) Has(text string) bool { return strings.Contains(l.String(), text) }
