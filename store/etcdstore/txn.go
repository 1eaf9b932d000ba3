package etcdstore

import (
	"fmt"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// A transaction stays within etcd's default limits of 128 operations and 1.5 MiB.
const (
	maxTxnOps   = 120
	maxTxnBytes = 1 << 20
)

// storable refuses a value that etcd, or those who read it, would.
func storable[T any](value []byte, decode func([]byte) (T, error)) error {
	if len(value) > maxTxnBytes {
		return fmt.Errorf("%d bytes is more than the %d that one value may take", len(value), maxTxnBytes)
	}
	_, err := decode(value)
	return err
}

// fitting says how many of ops go into one transaction.
func fitting(ops []clientv3.Op) int {
	return fittingGroups(slices.Collect(slices.Chunk(ops[:min(len(ops), maxTxnOps)], 1)))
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
