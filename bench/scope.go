package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
)

// scope is to a row what testing.T is to a test, and is a testserver.TB.
// Its methods are for the goroutine that it was given to.
type scope struct {
	log      io.Writer
	cleanups []func()
	err      error
}

// within runs body, and then its cleanups, and returns why it failed if it did.
func within(log io.Writer, body func(*scope)) error {
	t := &scope{log: log}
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

func (t *scope) Helper()          {}
func (t *scope) Cleanup(f func()) { t.cleanups = append(t.cleanups, f) }
func (t *scope) Failed() bool     { return t.err != nil }

func (t *scope) Logf(format string, args ...any) { fmt.Fprintf(t.log, format+"\n", args...) }

func (t *scope) Fatalf(format string, args ...any) {
	t.err = fmt.Errorf(format, args...)
	runtime.Goexit()
}

// Skipf fails: a table with a row missing must not look complete.
func (t *scope) Skipf(format string, args ...any) { t.Fatalf(format, args...) }

func (t *scope) TempDir() string {
	dir, err := os.MkdirTemp("", "flyball-bench")
	t.must(err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// file writes a temporary file, and returns its path.
func (t *scope) file(name string, data []byte) string {
	path := filepath.Join(t.TempDir(), name)
	t.must(os.WriteFile(path, data, 0o600))
	return path
}

func (t *scope) must(err error) {
	if err != nil {
		t.Fatalf("%v", err)
	}
}
