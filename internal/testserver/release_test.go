package testserver_test

import (
	"testing"

	"go.etcd.io/etcd/api/v3/version"

	"github.com/flyball/flyball/internal/testserver"
)

func TestLinkedEtcdIsTheModulesReleaseAndRestores(t *testing.T) {
	t.Setenv("FLYBALL_ETCD", "linked")
	etcd := testserver.StartEtcd(t)
	etcd.Ctl("put", "key", "old")
	backup := etcd.Snapshot()
	etcd.Ctl("put", "key", "new")
	etcd.Restore(backup)
	if got := etcd.Ctl("get", "key"); got != "key\nold\n" {
		t.Errorf("after the restore etcd has %q", got)
	}
	status, err := etcd.Client().Status(t.Context(), etcd.Addr)
	if err != nil || status.Version != version.Version {
		t.Errorf("got %v and %v, want version %s", status, err, version.Version)
	}
}
