package watch

import (
	"context"
	"log/slog"

	"github.com/flyball/flyball/internal/mirror"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/store/etcdstore"
)

// Etcd returns at once. It calls deliver when etcd first answers and after each change, from one
// goroutine, so deliver must be quick. A nil log means slog.Default.
func Etcd(store *etcdstore.Store, log *slog.Logger, deliver func(*wire.Snapshot)) *Watcher {
	w := newWatcher(log)
	control, wasComplete := mirror.NewControl(w.refuse), false
	w.start(func(ctx context.Context) {
		store.Follow(ctx, wire.ControlDir, func(update mirror.Update) {
			w.touch()
			snapshot := control.Apply(update)
			if snapshot == nil {
				return
			}
			if wasComplete && !snapshot.Complete {
				w.log.Warn("etcd has lost the settings; keeping the last ones until a controller publishes")
			}
			wasComplete = snapshot.Complete
			deliver(snapshot)
		})
	})
	return w
}
