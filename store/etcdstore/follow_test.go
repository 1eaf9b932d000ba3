package etcdstore_test

import (
	"sync"
	"testing"

	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/store/etcdstore"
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
			batches := make(chan etcdstore.Batch, 16)
			var following sync.WaitGroup
			t.Cleanup(following.Wait)
			following.Go(func() { store.Follow(t.Context(), etcdstore.ControlDir, func(b etcdstore.Batch) { batches <- b }) })

			listing := receive(t, batches)
			// The watch's start and its replay of the last write are two. The rest answer probes.
			for range 4 {
				if b := receive(t, batches); b.Whole || len(b.Entries) > 0 || b.Revision != listing.Revision {
					t.Fatalf("after the listing at revision %d came %+v", listing.Revision, b)
				}
			}
			publish(t, term, 1, setting("api", 5))
			for len(receive(t, batches).Entries) == 0 {
				continue
			}
		})
	}
}
