package etcdstore_test

import (
	"sync"
	"testing"

	"github.com/flyball/flyball/internal/mirror"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
)

func TestQuietEtcdIsNoOutage(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testserver.TB, ...string) *testserver.Etcd{
		"installed": testserver.StartEtcd, "linked": testserver.StartLinkedEtcd,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			store := open(t, start(t).Addr)
			term := lead(t, store) // the last write, and one that the listing has
			defer term.Resign()
			updates := make(chan mirror.Update, 16)
			var following sync.WaitGroup
			t.Cleanup(following.Wait)
			following.Go(func() { store.Follow(t.Context(), wire.ControlDir, func(b mirror.Update) { updates <- b }) })

			listing := receive(t, updates)
			// The watch's start and its replay of the last write are two. The rest answer probes.
			for range 4 {
				if b := receive(t, updates); b.Whole || len(b.Entries) > 0 || b.Revision != listing.Revision {
					t.Fatalf("after the listing at revision %d came %+v", listing.Revision, b)
				}
			}
			publish(t, term, 1, setting("api", 5))
			for len(receive(t, updates).Entries) == 0 {
				continue
			}
		})
	}
}
