package watch

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

// Watcher follows one source. Its methods are safe for concurrent use.
type Watcher struct {
	log     *slog.Logger
	cancel  context.CancelFunc
	running sync.WaitGroup

	contact atomic.Value // a time.Time
	refused atomic.Uint64
}

func newWatcher(log *slog.Logger) *Watcher {
	return &Watcher{log: cmp.Or(log, slog.Default())}
}

func (w *Watcher) start(follow func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	w.cancel = cancel
	w.running.Go(func() { follow(ctx) })
}

// Close stops the watcher. No snapshot is delivered after it returns.
func (w *Watcher) Close() {
	w.cancel()
	w.running.Wait()
}

// LastContact is when etcd last answered, or when the file was last seen to be what is in force.
// It is zero before the first snapshot. While all is well it is within etcdstore.StaleAfter.
func (w *Watcher) LastContact() time.Time {
	at, _ := w.contact.Load().(time.Time)
	return at
}

// Refused counts the bad values, or bad versions of the file, so far.
func (w *Watcher) Refused() uint64 { return w.refused.Load() }

func (w *Watcher) touch() { w.contact.Store(time.Now()) }

func (w *Watcher) refuse(source string, err error) {
	w.log.Error("refused a bad value; the last good one stays", "source", source, "err", err)
	w.refused.Add(1)
}
