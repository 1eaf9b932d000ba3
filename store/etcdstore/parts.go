package etcdstore

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flyball/flyball/internal/mirror"
	"github.com/flyball/flyball/internal/wire"
)

// parted writes a record of type R that has an entry of type E for each policy. The first version
// goes whole to one key. After that an entry that changes goes to a key of its own, in a record
// that has no other, so one busy policy costs the same however many are quiet.
type parted[R wire.Record, E any] struct {
	// key and dir are relative to the store's prefix.
	key, dir string
	// entries finds the record's map.
	entries func(*R) *map[string]E
	// stored hears of each write, with only the entries that were in it.
	stored func(record R, revision int64)
	last   *R
}

// write brings etcd from the last record to this one.
func (p *parted[R, E]) write(ctx context.Context, to *holding, record *R) error {
	if record == p.last {
		return nil
	}
	changed, enough := p.changes(record)
	if !enough {
		revision, err := to.replace(ctx, p.key, p.dir, *record)
		if err == nil {
			p.last = record
			p.stored(*record, revision)
		}
		return err
	}
	for names := range slices.Chunk(changed, maxTxnOps) {
		parts := make(map[string]wire.Record, len(names))
		for _, name := range names {
			parts[p.dir+name] = p.only(record, name)
		}
		revision, err := to.put(ctx, parts)
		if err != nil {
			return err
		}
		p.stored(p.only(record, names...), revision)
	}
	p.last = record
	return nil
}

// changes names the entries that differ from the last record's, and says whether to write just those.
func (p *parted[R, E]) changes(record *R) (names []string, enough bool) {
	if p.last == nil || !reflect.DeepEqual(p.only(p.last), p.only(record)) {
		return nil, false
	}
	before, after := *p.entries(p.last), *p.entries(record)
	for name := range before {
		if _, kept := after[name]; !kept {
			return nil, false
		}
	}
	for name, entry := range after {
		if old, known := before[name]; !known || !reflect.DeepEqual(old, entry) {
			names = append(names, name)
		}
	}
	return names, len(names) == 0 || len(names) < len(after)
}

// only copies the record with no entries but those named.
func (p *parted[R, E]) only(record *R, names ...string) R {
	part, entries := *record, make(map[string]E, len(names))
	for _, name := range names {
		entries[name] = (*p.entries(record))[name]
	}
	*p.entries(&part) = entries
	return part
}

// holding is the keys that an agent has written under one lease.
type holding struct {
	lease *lease
	// written has the revision of the latest write to each key, and cleared of the latest deletion of each directory.
	written, cleared map[string]int64
}

func newHolding(l *lease) *holding {
	return &holding{lease: l, written: map[string]int64{}, cleared: map[string]int64{}}
}

// put stores records by key, as one transaction with any other operations.
func (h *holding) put(ctx context.Context, records map[string]wire.Record, ops ...clientv3.Op) (revision int64, err error) {
	s := h.lease.store
	for key, record := range records {
		value, err := wire.Encode(record)
		if err != nil {
			return 0, err
		}
		ops = append(ops, clientv3.OpPut(s.prefix+key, string(value), clientv3.WithLease(h.lease.id)))
	}
	response, err := s.do(ctx, clientv3.OpTxn(nil, ops, nil))
	if err != nil {
		return 0, err
	}
	revision = response.Txn().Header.Revision
	for key := range records {
		h.written[key] = revision
	}
	return revision, nil
}

// replace stores a whole record, and deletes the parts in dir.
func (h *holding) replace(ctx context.Context, key, dir string, record wire.Record) (revision int64, err error) {
	revision, err = h.put(ctx, map[string]wire.Record{key: record}, clientv3.OpDelete(h.lease.store.prefix+dir, clientv3.WithPrefix()))
	if err == nil {
		h.cleared[dir] = revision
		maps.DeleteFunc(h.written, func(key string, _ int64) bool { return h.clearedAt(key) == revision })
	}
	return revision, err
}

// clearedAt is zero for a key that is not a part.
func (h *holding) clearedAt(key string) int64 {
	for dir, revision := range h.cleared {
		if strings.HasPrefix(key, dir) {
			return revision
		}
	}
	return 0
}

// lost names a key that update shows someone else to have changed, if there is one.
func (h *holding) lost(update mirror.Update) string {
	listed := make(map[string]bool, len(update.Entries))
	for _, entry := range update.Entries {
		listed[entry.Key] = true
		if ours := max(h.written[entry.Key], h.clearedAt(entry.Key)); ours > 0 && entry.Revision > ours {
			return entry.Key
		}
	}
	if update.Whole {
		for key, revision := range h.written {
			if update.Revision >= revision && !listed[key] {
				return key
			}
		}
	}
	return ""
}
