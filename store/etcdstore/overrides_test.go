package etcdstore_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/store/etcdstore"
)

func TestOverridesOfKeysAreCappedAndNeverBarTheKillSwitch(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t)
	store := open(t, etcd.Addr)
	block := func(key string) wire.Override {
		o := wire.Override{Block: true, Expires: time.Now().Add(time.Hour)}
		o.SetKey("api", key)
		return o
	}
	var puts []clientv3.Op
	for i := range wire.MaxKeyOverrides - 1 {
		o := block(fmt.Sprint(i))
		value, err := wire.Encode(o)
		testkit.Must(t, err)
		puts = append(puts, clientv3.OpPut(etcdstore.DefaultPrefix+wire.OverridesDir+o.Slot("api"), string(value)))
	}
	for ops := range slices.Chunk(puts, 100) {
		_, err := etcd.Client().Txn(t.Context()).Then(ops...).Commit()
		testkit.Must(t, err)
	}
	testkit.Must(t, store.PutOverride(t.Context(), "api", block("last")))
	if err := store.PutOverride(t.Context(), "api", block("more")); err == nil || !strings.Contains(err.Error(), "already blocked or pinned") {
		t.Errorf("one too many gave %v", err)
	}
	testkit.Must(t, store.PutOverride(t.Context(), "api", block("last")))
	testkit.Must(t, store.PutOverride(t.Context(), wire.All, wire.Override{Shadow: true, Expires: time.Now().Add(time.Hour)}))
	_, err := store.Apply(t.Context(), etcdstore.Change{Policy: "api", Override: block("0"), End: true})
	testkit.Must(t, err)
	testkit.Must(t, store.PutOverride(t.Context(), "api", block("more")))
}
