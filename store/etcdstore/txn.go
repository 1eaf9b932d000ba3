package etcdstore

import (
	"context"
	"fmt"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flyball/flyball/internal/wire"
)

// A transaction stays within etcd's default limits of 128 operations and 1.5 MiB.
const (
	maxTxnOps   = 120
	maxTxnBytes = 1 << 20
)

// storable refuses a value that etcd, or those who read it, would.
func storable[R wire.Record](value []byte) error {
	if len(value) > maxTxnBytes {
		return fmt.Errorf("%d bytes is more than the %d that one value may take", len(value), maxTxnBytes)
	}
	_, err := wire.Decode[R](value)
	return err
}

// writeGroups runs groups of operations in order, in as few transactions as split no group.
// It returns how many groups it wrote.
func (t *Term) writeGroups(ctx context.Context, groups [][]clientv3.Op) (written int, err error) {
	for written < len(groups) {
		n := fittingGroups(groups[written:])
		if _, err := t.fenced(ctx, slices.Concat(groups[written:written+n]...)...); err != nil {
			return written, err
		}
		written += n
	}
	return written, nil
}

// fittingGroups says how many groups go into one transaction, if none may be split.
func fittingGroups(groups [][]clientv3.Op) int {
	count, size := 0, 0
	for i, group := range groups {
		count += len(group)
		for _, op := range group {
			size += len(op.KeyBytes()) + len(op.ValueBytes())
		}
		if i > 0 && (count > maxTxnOps || size > maxTxnBytes) {
			return i
		}
	}
	return len(groups)
}
