package mirror

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/flyball/flyball/internal/wire"
)

// Control turns the updates of wire.ControlDir into snapshots of what is in force.
//
// What is in force can differ from what is stored in two ways. A bad value leaves the last good one
// in force. And settings that etcd has lost stay in force until a controller has published again.
// It is not safe for concurrent use.
type Control struct {
	refuse func(key string, err error)

	storedSettings  Dir[wire.Setting]
	storedLimits    Dir[wire.Limit]
	storedOverrides Dir[wire.Override]
	questions       Dir[wire.Question]
	file            wire.File
	controller      bool
	published       bool

	settings  copyOnWrite[wire.Setting]
	overrides copyOnWrite[wire.Override]
	// origins has an entry for each setting in force.
	origins map[string]origin
	// unreadable names the stored settings that have never had a good value.
	unreadable map[string]bool
	// digest adds up those of the policies and overrides in force.
	digest uint64
	last   *wire.Snapshot
}

// origin is the stored setting that one in force was made from, and the digest of its policy.
type origin struct {
	setting *wire.Setting
	digest  uint64
}

// NewControl returns an empty copy, which calls refuse for each bad value.
func NewControl(refuse func(key string, err error)) *Control {
	return &Control{
		refuse:          refuse,
		storedSettings:  Dir[wire.Setting]{Path: wire.SettingsDir, Refuse: refuse, Check: checkName},
		storedLimits:    Dir[wire.Limit]{Path: wire.LimitsDir, Refuse: refuse},
		storedOverrides: Dir[wire.Override]{Path: wire.OverridesDir, Refuse: refuse},
		questions:       Dir[wire.Question]{Path: wire.QuestionsDir, Refuse: refuse},
		settings:        copyOnWrite[wire.Setting]{records: map[string]*wire.Setting{}},
		overrides:       copyOnWrite[wire.Override]{records: map[string]*wire.Override{}},
		origins:         map[string]origin{},
		unreadable:      map[string]bool{},
	}
}

func checkName(name string, setting *wire.Setting) error {
	if setting.Policy.Name != name {
		return fmt.Errorf("it is the setting of %q", setting.Policy.Name)
	}
	return nil
}

// Apply returns the next snapshot, or nil if the update changed nothing.
func (c *Control) Apply(update Update) *wire.Snapshot {
	c.applySingleKeys(update)
	c.applySettings(update)
	c.applyOverrides(update)
	c.questions.Apply(update)
	questions := c.questions.All()

	if last := c.last; last != nil && !c.settings.changed && !c.overrides.changed &&
		last.Controller == c.controller && last.Complete == c.published && last.File == c.file &&
		maps.EqualFunc(last.Questions, questions, func(_, _ wire.Question) bool { return true }) && // a name is used once
		!slices.ContainsFunc(last.Unreadable, func(name string) bool { return !c.unreadable[name] }) {
		return nil
	}
	c.last = &wire.Snapshot{
		Revision:   update.Revision,
		Settings:   c.settings.share(),
		Unreadable: slices.Collect(maps.Keys(c.unreadable)),
		Overrides:  c.overrides.share(),
		Questions:  questions,
		Digest:     c.digest,
		File:       c.file,
		Controller: c.controller,
		Complete:   c.published,
	}
	return c.last
}

func (c *Control) applySingleKeys(update Update) {
	if update.Whole {
		c.controller, c.published, c.file = false, false, wire.File{}
	}
	for _, entry := range update.Entries {
		switch entry.Key {
		case wire.LeaderKey:
			c.controller = !entry.Deleted
		case wire.PublishedKey:
			c.published = string(entry.Value) == wire.Marker
		case wire.FileKey:
			c.file, _ = wire.Decode[wire.File](entry.Value) // a bad one is not known, and the leader replaces it
		}
	}
}

func (c *Control) applySettings(update Update) {
	c.storedSettings.Apply(update)
	c.storedLimits.Apply(update)
	// One deleted setting was meant, whereas deleting the whole prefix is a loss of data.
	wiped := slices.ContainsFunc(update.Entries, func(e Entry) bool { return e.Deleted && e.Key == wire.PublishedKey })
	written := map[string]bool{}
	for _, entry := range update.Entries {
		dir, name := path.Split(entry.Key)
		switch {
		case dir == wire.SettingsDir && entry.Deleted && !wiped:
			c.dropSetting(name)
		case (dir == wire.SettingsDir || dir == wire.LimitsDir) && !entry.Deleted:
			written[name] = true
		}
	}
	for name := range written {
		c.refreshSetting(name)
	}
	if mayHoldLost := update.Whole || wiped || c.last == nil || !c.last.Complete; c.published && mayHoldLost {
		c.dropLostSettings()
	}
}

// refreshSetting puts a stored setting in force, with the limit from the newer of its two keys.
func (c *Control) refreshSetting(name string) {
	stored, exists := c.storedSettings.get(name)
	if stored.record == nil {
		if exists && c.settings.records[name] == nil {
			c.unreadable[name] = true
		}
		return
	}
	rewritten := stored.record != c.origins[name].setting
	next, ok := c.withLimit(name, stored)
	if !ok && !rewritten {
		return
	}
	before := c.origins[name]
	if rewritten {
		c.origins[name] = origin{stored.record, wire.Digest(name, &stored.record.Policy)}
		c.digest += c.origins[name].digest - before.digest
		delete(c.unreadable, name)
	}
	last := c.settings.records[name]
	if last != nil {
		next = next.WithLaterSpent(last)
	}
	if last == nil || c.origins[name].digest != before.digest || next.Limit() != last.Limit() {
		c.settings.set(name, next)
	}
}

// withLimit joins the last good setting to its limit. If either key's latest value cannot be used,
// it gives the setting as it was stored, and false.
func (c *Control) withLimit(name string, stored value[wire.Setting]) (setting *wire.Setting, ok bool) {
	limit, exists := c.storedLimits.get(name)
	switch {
	case stored.bad: // the limit may be meant for the policy that was refused
		return stored.record, false
	case !exists || limit.revision < stored.revision:
		return stored.record, true
	case limit.bad:
		return stored.record, false
	}
	joined, err := wire.Join(&stored.record.Policy, *limit.record)
	if err != nil {
		c.refuse(wire.LimitsDir+name, err)
		return stored.record, false
	}
	return &joined, true
}

// dropLostSettings ends those that were kept in force although etcd no longer has them.
func (c *Control) dropLostSettings() {
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(c.origins)), maps.Keys(c.unreadable)) {
		if _, exists := c.storedSettings.get(name); !exists {
			c.dropSetting(name)
		}
	}
}

func (c *Control) dropSetting(name string) {
	c.digest -= c.origins[name].digest
	delete(c.origins, name)
	delete(c.unreadable, name)
	c.settings.set(name, nil)
}

func (c *Control) applyOverrides(update Update) {
	c.storedOverrides.Apply(update)
	if update.Whole {
		for slot := range c.overrides.records {
			c.refreshOverride(slot)
		}
	}
	for _, entry := range update.Entries {
		if slot, found := strings.CutPrefix(entry.Key, wire.OverridesDir); found {
			c.refreshOverride(slot)
		}
	}
}

func (c *Control) refreshOverride(slot string) {
	if before := c.overrides.records[slot]; before != nil {
		c.digest -= wire.Digest(slot, before)
	}
	stored, _ := c.storedOverrides.get(slot)
	if stored.record != nil {
		c.digest += wire.Digest(slot, stored.record)
	}
	c.overrides.set(slot, stored.record)
}

// copyOnWrite is a map that snapshots share. The first change after each share copies it.
type copyOnWrite[R any] struct {
	records map[string]*R
	changed bool
}

// set deletes the name if record is nil.
func (c *copyOnWrite[R]) set(name string, record *R) {
	if c.records[name] == record {
		return
	}
	if !c.changed {
		c.records, c.changed = maps.Clone(c.records), true
	}
	if record == nil {
		delete(c.records, name)
	} else {
		c.records[name] = record
	}
}

func (c *copyOnWrite[R]) share() map[string]*R {
	c.changed = false
	return c.records
}
