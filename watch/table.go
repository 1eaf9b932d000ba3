package watch

import (
	"bytes"
	"fmt"
	"maps"
	"strings"

	"github.com/flyball/flyball/store/etcdstore"
)

// maxRecords caps the settings, and the overrides, taken from etcd.
const maxRecords = 100_000

// table holds the last good record of each key in one directory of etcd.
type table[T any] struct {
	dir    string
	decode func(name string, value []byte) (T, error)
	digest func(name string, record *T) uint64
	refuse func(key string, err error)

	// records belongs to the last snapshot unless changed is set.
	records map[string]*T
	changed bool
	// digests has one for each record, and sum adds them up.
	digests map[string]uint64
	sum     uint64
	// values are the bytes last seen, good or bad, so that none is decoded or refused twice.
	values map[string][]byte
	// revisions has those of the keys whose latest value is good.
	revisions map[string]int64
	// missing names the records that etcd no longer has, until sweep drops them.
	missing map[string]bool
}

func newTable[T any](dir string, decode func(string, []byte) (T, error), digest func(string, *T) uint64, refuse func(string, error)) table[T] {
	return table[T]{
		dir: dir, decode: decode, digest: digest, refuse: refuse, digests: map[string]uint64{},
		records: map[string]*T{}, values: map[string][]byte{}, missing: map[string]bool{}, revisions: map[string]int64{},
	}
}

// relist counts every record as missing until it is applied again.
func (t *table[T]) relist() {
	for name := range t.values {
		t.missing[name] = true
	}
}

// apply ignores an entry of another directory. With hold, a deleted record stays until sweep.
func (t *table[T]) apply(entry etcdstore.Entry, hold bool) {
	name, ours := strings.CutPrefix(entry.Key, t.dir)
	if !ours {
		return
	}
	old, known := t.values[name]
	switch {
	case entry.Deleted && known && hold:
		t.missing[name] = true
	case entry.Deleted:
		t.drop(name)
	case known && bytes.Equal(old, entry.Value):
		delete(t.missing, name)
		if _, good := t.revisions[name]; good {
			t.revisions[name] = entry.Revision
		}
	case !known && len(t.values) >= maxRecords:
		t.refuse(entry.Key, fmt.Errorf("there are more than %d keys in %s", maxRecords, t.dir))
	default:
		delete(t.missing, name)
		t.values[name] = entry.Value
		if record, err := t.decode(name, entry.Value); err != nil {
			t.refuse(entry.Key, err)
			delete(t.revisions, name)
		} else {
			t.revisions[name] = entry.Revision
			digest := t.digest(name, &record)
			t.sum += digest - t.digests[name]
			t.own()[name], t.digests[name] = &record, digest
		}
	}
}

func (t *table[T]) sweep() {
	for name := range t.missing {
		t.drop(name)
	}
}

func (t *table[T]) drop(name string) {
	delete(t.values, name)
	delete(t.revisions, name)
	delete(t.missing, name)
	if t.records[name] != nil {
		t.sum -= t.digests[name]
		delete(t.digests, name)
		delete(t.own(), name)
	}
}

// unreadable names the keys that have had no good value.
func (t *table[T]) unreadable() (names []string) {
	if len(t.values) == len(t.records) {
		return nil
	}
	for name := range t.values {
		if t.records[name] == nil {
			names = append(names, name)
		}
	}
	return names
}

func (t *table[T]) gone(name string) bool {
	_, known := t.values[name]
	return !known
}

// own returns records for changing, and share returns them for a snapshot.
func (t *table[T]) own() map[string]*T {
	if !t.changed {
		t.records, t.changed = maps.Clone(t.records), true
	}
	return t.records
}

func (t *table[T]) share() map[string]*T {
	t.changed = false
	return t.records
}
