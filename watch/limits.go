package watch

import (
	"maps"
	"reflect"
	"strings"

	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/store/etcdstore"
)

// limited holds each stored setting joined to its latest limit.
type limited struct {
	refuse func(key string, err error)
	// settings belongs to the last snapshot unless changed is set.
	settings map[string]*wire.Setting
	changed  bool
	// origins has the stored setting that each was made from.
	origins map[string]*wire.Setting
}

// apply follows a batch that stored has already taken.
func (l *limited) apply(batch etcdstore.Batch, stored *table[wire.Setting]) {
	if stored.changed {
		for name := range l.origins {
			if stored.records[name] == nil {
				delete(l.origins, name)
				delete(l.own(), name)
			}
		}
	}
	limits, rewritten := etcdstore.Limits(batch), map[string]bool{}
	for _, entry := range batch.Entries {
		if name, found := strings.CutPrefix(entry.Key, etcdstore.SettingsDir); found && !entry.Deleted {
			rewritten[name] = true
		}
	}
	for name := range rewritten {
		l.join(name, stored, limits[name])
	}
	for name, limit := range limits {
		if !rewritten[name] && limit.Revision >= stored.revisions[name] {
			l.join(name, stored, limit)
		}
	}
}

// join takes the limit from the newer of a policy's two keys.
func (l *limited) join(name string, stored *table[wire.Setting], limit etcdstore.Entry) {
	origin := stored.records[name]
	revision, good := stored.revisions[name]
	samePolicy := origin == l.origins[name]
	if !good {
		// The limit may be meant for the policy that was refused, so it is no more use than that is.
		if !samePolicy {
			l.own()[name], l.origins[name] = origin, origin
		}
		return
	}
	next := origin
	if limit.Revision >= revision {
		joined, err := etcdstore.Join(&origin.Policy, limit)
		if err == nil {
			next = &joined
		} else {
			l.refuse(limit.Key, err)
			if samePolicy {
				return
			}
		}
	}
	if last := l.settings[name]; last != nil {
		next = next.WithLaterSpent(last)
	}
	if !samePolicy || !reflect.DeepEqual(next.Limit(), l.settings[name].Limit()) {
		l.own()[name], l.origins[name] = next, origin
	}
}

// own returns settings for changing, and share returns them for a snapshot.
func (l *limited) own() map[string]*wire.Setting {
	if !l.changed {
		l.settings, l.changed = maps.Clone(l.settings), true
	}
	return l.settings
}

func (l *limited) share() map[string]*wire.Setting {
	l.changed = false
	return l.settings
}
