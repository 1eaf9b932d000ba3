package watch

import (
	"context"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// pollEvery is how often a file is looked at. Polling sees through every way of replacing a
// file, such as the swapped symlink of a Kubernetes ConfigMap.
const pollEvery = 250 * time.Millisecond

// FileWatcher is a Watcher of a file.
type FileWatcher struct {
	*Watcher
	path string
	load func() error

	mu sync.Mutex // held while polling or loading
	// seen is the version at the last poll, and read the last one loaded or refused.
	seen, read os.FileInfo
	invalid    atomic.Bool
}

// Path calls load before it returns, and again whenever the file has changed, one call at a time.
// A load that fails must leave everything as it was. A nil log means slog.Default.
func Path(path string, log *slog.Logger, load func() error) (*FileWatcher, error) {
	w := &FileWatcher{Watcher: newWatcher(log), path: path, load: load}
	if err := w.follow(func() {}); err != nil {
		return nil, err
	}
	return w, nil
}

// follow calls polled after each poll, with mu held.
func (w *FileWatcher) follow(polled func()) error {
	w.seen = w.stat()
	if err := w.load(); err != nil {
		return err
	}
	w.read = w.seen
	w.touch()
	w.start(func(ctx context.Context) {
		ticker := time.NewTicker(pollEvery)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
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
	w.seen = w.stat()
	return w.reload()
}

// Invalid reports whether the last version read had a mistake, so that an older one is in force.
func (w *FileWatcher) Invalid() bool { return w.invalid.Load() }

func (w *FileWatcher) reload() error {
	err := w.load()
	w.invalid.Store(err != nil)
	if w.read = w.seen; err != nil {
		w.refuse(w.path, err)
	}
	return err
}

func (w *FileWatcher) poll(polled func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	previous := w.seen
	w.seen = w.stat()
	// A file that is still being written can be valid and lack a part, so wait until it is at rest.
	if sameVersion(w.seen, previous) && !sameVersion(w.seen, w.read) {
		_ = w.reload()
	}
	if polled(); !w.Invalid() {
		w.touch()
	}
}

// stat returns nil for a file that is not there. Loading it then gives the cause.
func (w *FileWatcher) stat() os.FileInfo {
	info, _ := os.Stat(w.path)
	return info
}

func sameVersion(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.ModTime().Equal(b.ModTime()) && a.Size() == b.Size() && a.Mode() == b.Mode()
}
