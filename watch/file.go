package watch

import (
	"cmp"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/flyball/flyball/internal/filetree"
	"github.com/flyball/flyball/internal/policyset"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
)

// PolicyWatcher is a Watcher of policy files. A file with a mistake is refused whole, and keeps its
// last good version. That holds up no other file.
type PolicyWatcher struct {
	*FileWatcher
	deliver  func(*wire.Snapshot)
	lone     bool
	refusals atomic.Pointer[[]policyset.Refusal]

	// FileWatcher.mu guards the rest.
	files    []policyset.File
	policies []policyset.Owned // those in force
	digest   uint64
	events   map[string]*policy.Event // the one in force, for each policy that has one
	last     *wire.Snapshot
}

// Policies loads policy files and folders of them, and calls deliver with each policy's starting setting
// before it returns. It calls it again, one call at a time, whenever the policies change, by an edit or by
// their schedules. It fails if a path does not exist, or if the only one is a file with a mistake.
// A nil log means slog.Default.
func Policies(paths []string, log *slog.Logger, deliver func(*wire.Snapshot)) (*PolicyWatcher, error) {
	tree, err := policyset.Open(paths...)
	if err != nil {
		return nil, err
	}
	w := newPolicyWatcher(strings.Join(paths, ", "), tree.List, tree.Read, log, deliver)
	w.lone, w.read = tree.Lone, tree.List()
	files := tree.Read()
	if w.lone && files[0].Err != nil {
		return nil, files[0].Err
	}
	w.seen = w.read
	_ = w.adoptLocked(func() error { return w.use(files) }) // a refusal is logged
	w.follow(nil, w.followClock)
	return w, nil
}

// Texts is Policies for files that are not on disk. It calls texts for them, by name, at once and
// after each word from changed.
func Texts(texts func() map[string][]byte, changed <-chan struct{}, log *slog.Logger, deliver func(*wire.Snapshot)) *PolicyWatcher {
	read := func() (files []policyset.File) {
		all := texts()
		for _, name := range slices.Sorted(maps.Keys(all)) {
			files = append(files, policyset.Parse(name, name, all[name]))
		}
		return files
	}
	w := newPolicyWatcher("policies", func() []filetree.Entry { return nil }, read, log, deliver)
	_ = w.Reload() // a refusal is logged
	w.follow(changed, w.followClock)
	return w
}

func newPolicyWatcher(source string, look func() []filetree.Entry, read func() []policyset.File, log *slog.Logger, deliver func(*wire.Snapshot)) *PolicyWatcher {
	w := &PolicyWatcher{FileWatcher: &FileWatcher{Watcher: newWatcher(log), source: source, look: look}, deliver: deliver, last: &wire.Snapshot{}}
	w.load = func() func() error {
		files := read()
		return func() error { return w.use(files) }
	}
	return w
}

// Lone reports whether there is one file, and no folder.
func (w *PolicyWatcher) Lone() bool { return w.lone }

// Refusals says, by file name, why each file that is not in force was refused. It quotes nothing from them.
func (w *PolicyWatcher) Refusals() map[string]string {
	why := map[string]string{}
	for _, r := range *w.refusals.Load() {
		why[r.File] = r.Summary
	}
	return why
}

// Recall takes settings that were published, and their sources, as the last good version of each file.
// They may be newer than any that this watcher has seen, or it may have seen none.
func (w *PolicyWatcher) Recall(settings map[string]*wire.Setting, sources map[string]wire.Source) {
	w.mu.Lock()
	defer w.mu.Unlock()
	allGood := !w.Invalid() && !slices.ContainsFunc(w.files, func(f policyset.File) bool { return f.Err != nil })
	if w.lone || allGood || len(settings) == 0 {
		return
	}
	w.policies = nil
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		source := sources[name]
		file := cmp.Or(source.File, w.last.Sources[name].File) // etcd may have lost it
		w.policies = append(w.policies, policyset.Owned{File: file, Policy: cmp.Or(source.Scheduled, &settings[name].Policy)})
	}
	w.invalid.Store(w.use(w.files) != nil)
}

func (w *PolicyWatcher) followClock() {
	if now := time.Now(); w.followSchedules(now) {
		w.publish(now)
	}
}

// use puts the good files in force, and returns the mistakes of the rest.
func (w *PolicyWatcher) use(files []policyset.File) error {
	set, now := policyset.Merge(files, w.policies), time.Now()
	w.files, w.policies, w.digest = files, set.Policies, 0
	w.refusals.Store(&set.Refused)
	for _, o := range w.policies {
		w.digest += wire.Digest(o.Policy.Name, o.Policy)
	}
	if w.events == nil || w.digest != w.last.Digest {
		w.events = map[string]*policy.Event{}
	}
	w.followSchedules(now)
	w.publish(now)
	return set.Err()
}

// followSchedules reports whether any event has begun or ended.
func (w *PolicyWatcher) followSchedules(now time.Time) (changed bool) {
	for _, o := range w.policies {
		p := o.Policy
		before, event := w.events[p.Name], p.EventAt(now)
		if event == before || event != nil && before != nil && event.Name == before.Name {
			continue
		}
		if before != nil {
			w.log.Info("a scheduled event is over", "policy", p.Name, "event", before.Name)
		}
		if event != nil {
			w.log.Info("a scheduled event is in force", "policy", p.Name, "event", event.Name)
		}
		w.events[p.Name], changed = event, true
	}
	return changed
}

// publish delivers the policies in force, if they have changed or moved.
func (w *PolicyWatcher) publish(now time.Time) {
	next := &wire.Snapshot{
		Revision: w.last.Revision + 1, Digest: w.digest, Complete: true,
		Settings: make(map[string]*wire.Setting, len(w.policies)), Sources: make(map[string]wire.Source, len(w.policies)),
	}
	changed := w.last.Revision == 0 || w.digest != w.last.Digest
	for _, o := range w.policies {
		p := o.Policy.At(now)
		setting := w.last.Settings[p.Name]
		if setting == nil || !reflect.DeepEqual(setting.Policy, p) {
			setting, changed = new(wire.Start(p)), true
		}
		changed = changed || o.File != w.last.Sources[p.Name].File
		next.Settings[p.Name], next.Sources[p.Name] = setting, wire.NewSource(o.File, o.Policy)
	}
	if changed {
		w.last = next
		w.deliver(next)
	}
}
