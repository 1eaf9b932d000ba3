// Package scope lets a benchmark program start servers and clean up after them, as a test does.
package scope

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
)

// T is to a measurement what testing.T is to a test, and is a testserver.TB.
// Its methods are for the goroutine that it was given to.
type T struct {
	log      io.Writer
	cleanups []func()
	err      error
}

// Within runs body, and then its cleanups, and returns why it failed if it did.
func Within(log io.Writer, body func(*T)) error {
	t := &T{log: log}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() {
			for _, cleanup := range slices.Backward(t.cleanups) {
				cleanup()
			}
		}()
		defer func() {
			if cause := recover(); cause != nil {
				t.err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
			}
		}()
		body(t)
	}()
	<-done
	return t.err
}

// Try gives body a scope of its own, and returns why it failed if it did.
func (t *T) Try(body func(*T)) error { return Within(t.log, body) }

// Run gives body a scope of its own, and fails if body does.
func (t *T) Run(body func(*T)) { t.Must(t.Try(body)) }

// Helper does nothing.
func (t *T) Helper() {}

// Cleanup adds a function to call when the body ends, last first.
func (t *T) Cleanup(f func()) { t.cleanups = append(t.cleanups, f) }

// Failed reports whether the body has failed.
func (t *T) Failed() bool { return t.err != nil }

// Logf writes a line to the log.
func (t *T) Logf(format string, args ...any) { fmt.Fprintf(t.log, format+"\n", args...) }

// Errorf fails the body, and lets it go on.
func (t *T) Errorf(format string, args ...any) { t.err = fmt.Errorf(format, args...) }

// Fatalf ends the body with an error.
func (t *T) Fatalf(format string, args ...any) {
	t.Errorf(format, args...)
	runtime.Goexit()
}

// Skipf fails: a table with a row missing must not look complete.
func (t *T) Skipf(format string, args ...any) { t.Fatalf(format, args...) }

// TempDir makes a directory that is removed when the body ends.
func (t *T) TempDir() string {
	dir, err := os.MkdirTemp("", "flyball-bench")
	t.Must(err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// File writes a temporary file, and returns its path.
func (t *T) File(name string, data []byte) string {
	path := filepath.Join(t.TempDir(), name)
	t.Must(os.WriteFile(path, data, 0o600))
	return path
}

// Must ends the body if err is not nil.
func (t *T) Must(err error) {
	if err != nil {
		t.Fatalf("%v", err)
	}
}
