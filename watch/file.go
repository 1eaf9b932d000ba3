package watch

import (
	"log/slog"
	"reflect"
	"time"

	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
)

// File loads a policy file and calls deliver with each policy's starting setting before it returns.
// It calls it again, one call at a time, whenever the policies change, by an edit or by their
// schedules. A version of the file with any error in it is refused whole. A nil log means slog.Default.
func File(path string, log *slog.Logger, deliver func(*wire.Snapshot)) (*FileWatcher, error) {
	w := &FileWatcher{Watcher: newWatcher(log), path: path}
	f := &file{log: w.log, deliver: deliver, last: &wire.Snapshot{}}
	w.load = loader(func() ([]policy.Policy, error) { return policy.LoadFile(path) }, f.use)
	if err := w.follow(f.followClock); err != nil {
		return nil, err
	}
	return w, nil
}

// file turns the versions of a policy file into snapshots. It runs under its FileWatcher's lock.
type file struct {
	log     *slog.Logger
	deliver func(*wire.Snapshot)
	last    *wire.Snapshot
	// policies are the last good ones, and events the event in force for each that has one.
	policies []policy.Policy
	events   map[string]*policy.Event
	digest   uint64
}

func (f *file) followClock() {
	if now := time.Now(); f.followSchedules(now) {
		f.publish(now)
	}
}

func (f *file) use(policies []policy.Policy) error {
	now := time.Now()
	f.policies, f.events = policies, map[string]*policy.Event{}
	f.digest = 0
	for i := range policies {
		f.digest += wire.Digest(policies[i].Name, &policies[i])
	}
	f.followSchedules(now)
	f.publish(now)
	return nil
}

// followSchedules reports whether any event has begun or ended.
func (f *file) followSchedules(now time.Time) (changed bool) {
	for i := range f.policies {
		p := &f.policies[i]
		before, event := f.events[p.Name], p.EventAt(now)
		if event == before {
			continue
		}
		if before != nil {
			f.log.Info("a scheduled event is over", "policy", p.Name, "event", before.Name)
		}
		if event != nil {
			f.log.Info("a scheduled event is in force", "policy", p.Name, "event", event.Name)
		}
		f.events[p.Name], changed = event, true
	}
	return changed
}

// publish delivers the policies in force, if they have changed.
func (f *file) publish(now time.Time) {
	next := &wire.Snapshot{Revision: f.last.Revision + 1, Settings: make(map[string]*wire.Setting, len(f.policies)), Digest: f.digest, Complete: true}
	changed := f.last.Revision == 0 || f.digest != f.last.Digest
	for i := range f.policies {
		p := f.policies[i].At(now)
		setting := f.last.Settings[p.Name]
		if setting == nil || !reflect.DeepEqual(setting.Policy, p) {
			setting, changed = new(wire.Start(p)), true
		}
		next.Settings[p.Name] = setting
	}
	if changed {
		f.last = next
		f.deliver(next)
	}
}
