package watch

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flyball/flyball/internal/filetree"
)

// pollEvery is how often a file is looked at. Polling sees through every way of replacing a
// file, such as the swapped symlink of a Kubernetes ConfigMap.
const pollEvery = 250 * time.Millisecond

// FileWatcher is a Watcher of a file or a folder.
type FileWatcher struct {
	*Watcher
	source string // for the log
	look   func() []filetree.Entry
	// load reads the files, and returns what puts them in force or says why they cannot be.
	load func() (use func() error)

	mu sync.Mutex // held while polling or loading
	// seen is how the files stood at the last poll, and read when they were last loaded or refused.
	seen, read []filetree.Entry
	invalid    atomic.Bool
}

// Files lists the files that Path looks at: path itself or, for a folder, all under it. It follows
// symlinks, and skips names that start with a dot.
func Files(path string) (paths []string, err error) {
	for _, entry := range filetree.List(path) {
		if entry.Err != nil {
			return nil, entry.Err
		}
		paths = append(paths, entry.Path)
	}
	return paths, nil
}

// Path calls read and then use before it returns, and again whenever the Files at path have changed,
// one call at a time. A use that fails must leave everything as it was. A nil log means slog.Default.
func Path[T any](path string, log *slog.Logger, read func() (T, error), use func(T) error) (*FileWatcher, error) {
	w := &FileWatcher{Watcher: newWatcher(log), source: path, look: func() []filetree.Entry { return filetree.List(path) }}
	w.load = func() func() error {
		content, err := read()
		if err != nil {
			return func() error { return err }
		}
		return func() error { return use(content) }
	}
	w.read = w.look()
	if err := w.load()(); err != nil {
		return nil, err
	}
	w.follow(nil, func() {})
	return w, nil
}

// follow polls files that have been loaded once, and reloads them at each word from changed.
// It calls polled after each poll, with mu held.
func (w *FileWatcher) follow(changed <-chan struct{}, polled func()) {
	w.seen = w.read
	w.touch()
	w.start(func(ctx context.Context) {
		for ticks := time.Tick(pollEvery); ; {
			select {
			case <-ticks:
				w.poll(polled)
			case <-changed:
				_ = w.Reload() // a refusal is logged
			case <-ctx.Done():
				return
			}
		}
	})
}

// Reload reads the file now, whether or not it seems to have changed. A refusal is logged as well as returned.
func (w *FileWatcher) Reload() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.seen = w.look()
	return w.adoptLocked(w.load())
}

// Invalid reports whether the last version read had a mistake, so that an older one is in force.
func (w *FileWatcher) Invalid() bool { return w.invalid.Load() }

func (w *FileWatcher) adoptLocked(use func() error) error {
	err := use()
	w.invalid.Store(err != nil)
	w.read = w.seen
	if err != nil {
		w.refuse(w.source, err)
	}
	return err
}

func (w *FileWatcher) poll(polled func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	previous := w.seen
	w.seen = w.look()
	// A file that is still being written can be valid and lack a part, so wait until it is at rest.
	if filetree.Same(w.seen, previous) && !filetree.Same(w.seen, w.read) {
		use := w.load()
		// If it changed meanwhile, what was read may be part old and part new.
		if filetree.Same(w.seen, w.look()) {
			_ = w.adoptLocked(use) // a refusal is logged
		}
	}
	polled()
	if !w.Invalid() {
		w.touch()
	}
}
