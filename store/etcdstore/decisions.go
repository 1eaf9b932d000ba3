package etcdstore

import (
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flyball/flyball/internal/wire"
)

// Explain brings etcd from the decisions that it holds to those wanted, both by policy name.
// It writes only those that differ in more than their readings.
func (t *Term) Explain(ctx context.Context, stored, wanted map[string]wire.Decision) error {
	return writeDir(ctx, t, wire.DecisionsDir, stored, wanted, wire.Decision.SameAs)
}

// writeDir brings a directory from the records that it holds to those wanted.
func writeDir[R wire.Record](ctx context.Context, t *Term, path string, stored, wanted map[string]R, same func(a, b R) bool) error {
	dir := t.store.prefix + path
	var writes [][]clientv3.Op
	for name, record := range wanted {
		if same(record, stored[name]) {
			continue
		}
		value, err := wire.Encode(record)
		if err != nil {
			return err
		}
		writes = append(writes, []clientv3.Op{clientv3.OpPut(dir+name, string(value))})
	}
	for name := range stored {
		if _, kept := wanted[name]; !kept {
			writes = append(writes, []clientv3.Op{clientv3.OpDelete(dir + name)})
		}
	}
	_, err := t.writeGroups(ctx, writes)
	return err
}

// Decisions returns what Explain stored.
func (s *Store) Decisions(ctx context.Context) (map[string]wire.Decision, error) {
	dir, err := readDir[wire.Decision](ctx, s, wire.DecisionsDir)
	return dir.All(), err
}
