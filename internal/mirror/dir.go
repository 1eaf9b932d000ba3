package mirror

import (
	"bytes"
	"fmt"
	"strings"
	"sync"

	"github.com/flyball/flyball/internal/wire"
)

// maxKeys caps what one Dir holds. It is ten times the most policies.
const maxKeys = 100_000

// Update is what a follower hears from etcd at one time. It never holds part of a transaction.
// One that is not Whole and has no Entries only shows that etcd is alive.
type Update struct {
	// Revision is that of the listing, or of the last change. It falls when etcd is restored.
	Revision int64
	// Whole means that Entries are all the keys there are: any other has gone.
	Whole   bool
	Entries []Entry
}

// Entry is a key's value, or its deletion.
type Entry struct {
	// Key is relative to the store's prefix.
	Key      string
	Value    []byte
	Revision int64
	Deleted  bool
}

// Dir holds the records in one directory of etcd by name, which is the rest of the key.
// Set its fields before the first Apply. It is safe for concurrent use.
type Dir[R wire.Record] struct {
	// Path is the directory, such as wire.SettingsDir.
	Path string
	// Check, if set, can refuse a record that has decoded.
	Check func(name string, record *R) error
	// Refuse, if set, hears once of each bad value.
	Refuse func(key string, err error)

	mu     sync.Mutex
	values map[string]value[R]
}

// value is what is known of one key.
type value[R any] struct {
	// record is the last good one, or nil. It is the same pointer until other bytes replace it.
	record *R
	// raw, revision and bad describe the latest value. Keeping raw spares decoding every key at each listing.
	raw      []byte
	revision int64
	bad      bool
}

// Apply brings the copy up to date. It ignores the entries of other directories.
func (d *Dir[R]) Apply(update Update) {
	d.mu.Lock()
	defer d.mu.Unlock()
	before := d.values
	if update.Whole || d.values == nil {
		d.values = map[string]value[R]{}
	}
	for _, entry := range update.Entries {
		name, ours := strings.CutPrefix(entry.Key, d.Path)
		if !ours {
			continue
		}
		v, known := before[name]
		switch {
		case entry.Deleted:
			delete(d.values, name)
			continue
		case !known && len(d.values) >= maxKeys:
			d.refuse(entry.Key, fmt.Errorf("there are more than %d keys in %s", maxKeys, d.Path))
			continue
		case !known || !bytes.Equal(v.raw, entry.Value):
			record, err := d.decode(name, entry.Value)
			v.raw, v.bad = entry.Value, err != nil
			if v.bad {
				d.refuse(entry.Key, err)
			} else {
				v.record = &record
			}
		}
		v.revision = entry.Revision
		d.values[name] = v
	}
}

func (d *Dir[R]) decode(name string, raw []byte) (R, error) {
	record, err := wire.Decode[R](raw)
	if err == nil && d.Check != nil {
		err = d.Check(name, &record)
	}
	return record, err
}

func (d *Dir[R]) refuse(key string, err error) {
	if d.Refuse != nil {
		d.Refuse(key, err)
	}
}

// All gives what each key holds now, in a map of the caller's own. A key with a bad value has the
// zero record, so that its writer sees that it must be replaced or deleted.
func (d *Dir[R]) All() map[string]R {
	d.mu.Lock()
	defer d.mu.Unlock()
	all := make(map[string]R, len(d.values))
	for name, v := range d.values {
		var record R
		if !v.bad {
			record = *v.record
		}
		all[name] = record
	}
	return all
}

func (d *Dir[R]) get(name string) (v value[R], exists bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	v, exists = d.values[name]
	return v, exists
}
