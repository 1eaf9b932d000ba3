package watch

import (
	"context"
	"log/slog"
	"os"
	"reflect"
	"time"

	"github.com/flyball/flyball/policy"
)

// pollEvery is how often the file is looked at. Polling sees through every way of replacing a
// file, such as the swapped symlink of a Kubernetes ConfigMap.
const pollEvery = 250 * time.Millisecond

// File loads a policy file and calls deliver with each policy's starting setting before it returns.
// It calls it again, from one goroutine, whenever the policies in force change, by an edit or by their
// schedules. A version of the file with any error in it is refused whole. A nil log means slog.Default.
func File(path string, log *slog.Logger, deliver func(*Snapshot)) (*Watcher, error) {
	f := &file{Watcher: newWatcher(log), path: path, deliver: deliver, last: &Snapshot{}}
	f.seen = f.stat()
	if err := f.load(); err != nil {
		return nil, err
	}
	f.read, f.good = f.seen, true
	f.touch()
	f.start(func(ctx context.Context) {
		ticker := time.NewTicker(pollEvery)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				f.poll()
			case <-ctx.Done():
				return
			}
		}
	})
	return f.Watcher, nil
}

type file struct {
	*Watcher
	path    string
	deliver func(*Snapshot)
	last    *Snapshot
	// policies are the last good ones, and events the event in force for each that has one.
	policies []policy.Policy
	events   map[string]*policy.Event
	// seen is the version at the last poll, and read the last one loaded or refused.
	seen, read os.FileInfo
	good       bool
}

func (f *file) poll() {
	previous := f.seen
	f.seen = f.stat()
	// A file that is still being written can be valid and lack policies, so wait until it is at rest.
	if sameVersion(f.seen, previous) && !sameVersion(f.seen, f.read) {
		err := f.load()
		if f.read, f.good = f.seen, err == nil; err != nil {
			f.refuse(f.path, err)
		}
	}
	if now := time.Now(); f.followSchedules(now) {
		f.publish(now)
	}
	if f.good {
		f.touch()
	}
}

// stat returns nil for a file that is not there. Loading it then gives the cause.
func (f *file) stat() os.FileInfo {
	info, _ := os.Stat(f.path)
	return info
}

func sameVersion(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.ModTime().Equal(b.ModTime()) && a.Size() == b.Size() && a.Mode() == b.Mode()
}

func (f *file) load() error {
	policies, err := policy.LoadFile(f.path)
	if err != nil {
		return err
	}
	now := time.Now()
	f.policies, f.events = policies, map[string]*policy.Event{}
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
	next := &Snapshot{Revision: f.last.Revision + 1, Settings: make(map[string]*policy.Setting, len(f.policies)), Complete: true}
	changed := f.last.Revision == 0 || len(f.policies) != len(f.last.Settings)
	for i := range f.policies {
		p := f.policies[i].At(now)
		setting := f.last.Settings[p.Name]
		if setting == nil || !reflect.DeepEqual(setting.Policy, p) {
			setting, changed = new(p.Start()), true
		}
		next.Settings[p.Name] = setting
	}
	if changed {
		f.last = next
		f.deliver(next)
	}
}
