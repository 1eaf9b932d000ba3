package watch_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/watch"
)

// recorder keeps what a watcher delivers and logs.
type recorder struct {
	*watch.Watcher
	t *testing.T

	mu        sync.Mutex
	snapshots []*wire.Snapshot
	log       bytes.Buffer
}

func (r *recorder) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(p)
}

func (r *recorder) logger() *slog.Logger { return slog.New(slog.NewTextHandler(r, nil)) }

func (r *recorder) logged(text string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Contains(r.log.String(), text)
}

func (r *recorder) deliver(s *wire.Snapshot) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.snapshots = append(r.snapshots, s)
}

func (r *recorder) all() []*wire.Snapshot {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.snapshots
}

// await returns the latest snapshot once it satisfies ok.
func (r *recorder) await(what string, ok func(*wire.Snapshot) bool) (latest *wire.Snapshot) {
	r.t.Helper()
	start := time.Now()
	testserver.Eventually(r.t, what, func() bool {
		if all := r.all(); len(all) > 0 {
			latest = all[len(all)-1]
		}
		return latest != nil && ok(latest)
	})
	r.t.Logf("%s after %v", what, time.Since(start).Round(time.Millisecond))
	return latest
}

type rates map[string]float64

func ratesOf(s *wire.Snapshot) rates {
	all := rates{}
	for name, setting := range s.Settings {
		all[name] = setting.Rate
	}
	return all
}

func (r *recorder) awaitRates(want rates) *wire.Snapshot {
	r.t.Helper()
	return r.await(fmt.Sprint(want), func(s *wire.Snapshot) bool { return maps.Equal(ratesOf(s), want) })
}
