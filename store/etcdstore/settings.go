package etcdstore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flyball/flyball/policy"
)

// A transaction stays within etcd's default limits of 128 operations and 1.5 MiB.
const (
	maxTxnOps   = 120
	maxTxnBytes = 1 << 20
)

// Settings returns the published settings by policy name, for a successor to resume from.
// A value that does not decode is logged and left out.
func (s *Store) Settings(ctx context.Context) (map[string]policy.Setting, error) {
	return readAll(ctx, s, SettingsDir, func(e Entry) (policy.Setting, error) { return policy.DecodeSetting(e.Value) })
}

func readAll[T any](ctx context.Context, s *Store, dir string, decode func(Entry) (T, error)) (map[string]T, error) {
	listing, err := s.List(ctx, dir)
	if err != nil {
		return nil, err
	}
	records := make(map[string]T, len(listing.Entries))
	for _, entry := range listing.Entries {
		record, err := decode(entry)
		if err != nil {
			s.log.Warn("refused a value in etcd", "key", s.prefix+entry.Key, "err", err)
			continue
		}
		records[strings.TrimPrefix(entry.Key, dir)] = record
	}
	return records, nil
}

// Publish makes etcd hold exactly these settings, and returns how many it wrote or deleted.
// It compares with what etcd holds now, so calling it on every tick writes nothing while nothing
// changes, and repairs whatever a restore or a stray edit has undone.
//
// A setting that cannot be stored keeps its old value and is named in the error; the rest are
// still published. Up to 120 changes reach agents as one.
func (t *Term) Publish(ctx context.Context, settings []policy.Setting) (changed int, err error) {
	dir, marker := t.store.prefix+SettingsDir, t.store.prefix+PublishedKey
	current, err := t.fenced(ctx, clientv3.OpGet(dir, clientv3.WithPrefix()), clientv3.OpGet(marker))
	if err != nil {
		return 0, err
	}
	stored := map[string][]byte{}
	for _, kv := range current.Responses[0].GetResponseRange().Kvs {
		stored[string(kv.Key)] = kv.Value
	}
	ops, refused := difference(dir, stored, settings)
	total := len(ops)
	if kvs := current.Responses[1].GetResponseRange().Kvs; len(kvs) == 0 || string(kvs[0].Value) != Published {
		// Last, so that agents never take a part of the settings for the whole.
		ops = append(ops, clientv3.OpPut(marker, Published))
	}
	for len(ops) > 0 {
		n := fitting(ops)
		if _, err := t.fenced(ctx, ops[:n]...); err != nil {
			return changed, err
		}
		ops, changed = ops[n:], min(total, changed+n)
	}
	return changed, refused
}

// difference gives the operations that turn stored, which it consumes, into settings.
func difference(dir string, stored map[string][]byte, settings []policy.Setting) (ops []clientv3.Op, refused error) {
	for i := range settings {
		name := settings[i].Policy.Name
		old := stored[dir+name]
		delete(stored, dir+name)
		value, err := policy.Encode(settings[i])
		if err == nil && slices.Equal(value, old) {
			continue
		}
		if err == nil {
			err = storable(value, policy.DecodeSetting)
		}
		if err != nil {
			refused = errors.Join(refused, fmt.Errorf("setting of %q: %w", name, err))
			continue
		}
		ops = append(ops, clientv3.OpPut(dir+name, string(value)))
	}
	for _, key := range slices.Sorted(maps.Keys(stored)) {
		ops = append(ops, clientv3.OpDelete(key))
	}
	return ops, refused
}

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
	size := 0
	for i, op := range ops {
		size += len(op.KeyBytes()) + len(op.ValueBytes())
		if i == maxTxnOps || i > 0 && size > maxTxnBytes {
			return i
		}
	}
	return len(ops)
}
