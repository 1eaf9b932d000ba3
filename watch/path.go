package watch

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

// pollEvery is how often a file is looked at. Polling sees through every way of replacing a
// file, such as the swapped symlink of a Kubernetes ConfigMap.
const pollEvery = 250 * time.Millisecond

// FileWatcher is a Watcher of a file or a folder.
type FileWatcher struct {
	*Watcher
	path string
	// load reads the files, and returns what puts them in force or says why they cannot be.
	load func() (use func() error)

	mu sync.Mutex // held while polling or loading
	// seen is the version at the last poll, and read the last one loaded or refused.
	seen, read version
	invalid    atomic.Bool
}

// Path calls read and then use before it returns, and again whenever the Files at path have changed,
// one call at a time. A use that fails must leave everything as it was. A nil log means slog.Default.
func Path[T any](path string, log *slog.Logger, read func() (T, error), use func(T) error) (*FileWatcher, error) {
	w := &FileWatcher{Watcher: newWatcher(log), path: path, load: loader(read, use)}
	if err := w.follow(func() {}); err != nil {
		return nil, err
	}
	return w, nil
}

// loader makes a FileWatcher's load, which hides the type of what is read.
func loader[T any](read func() (T, error), use func(T) error) func() func() error {
	return func() func() error {
		content, err := read()
		if err != nil {
			return func() error { return err }
		}
		return func() error { return use(content) }
	}
}

// follow loads the files once, and then polls them. It calls polled after each poll, with mu held.
func (w *FileWatcher) follow(polled func()) error {
	w.seen = look(w.path)
	use := w.load()
	if err := use(); err != nil {
		return err
	}
	w.read = w.seen
	w.touch()
	w.start(func(ctx context.Context) {
		for ticks := time.Tick(pollEvery); ; {
			select {
			case <-ticks:
				w.poll(polled)
			case <-ctx.Done():
				return
			}
		}
	})
	return nil
}

// Reload reads the file now, whether or not it seems to have changed. A refusal is logged as well as returned.
func (w *FileWatcher) Reload() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.seen = look(w.path)
	return w.adoptLocked(w.load())
}

// Invalid reports whether the last version read had a mistake, so that an older one is in force.
func (w *FileWatcher) Invalid() bool { return w.invalid.Load() }

func (w *FileWatcher) adoptLocked(use func() error) error {
	err := use()
	w.invalid.Store(err != nil)
	w.read = w.seen
	if err != nil {
		w.refuse(w.path, err)
	}
	return err
}

func (w *FileWatcher) poll(polled func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	previous := w.seen
	w.seen = look(w.path)
	// A file that is still being written can be valid and lack a part, so wait until it is at rest.
	if w.seen.same(previous) && !w.seen.same(w.read) {
		use := w.load()
		// If it changed meanwhile, what was read may be part old and part new.
		if w.seen.same(look(w.path)) {
			_ = w.adoptLocked(use) // a refusal is logged
		}
	}
	polled()
	if !w.Invalid() {
		w.touch()
	}
}
