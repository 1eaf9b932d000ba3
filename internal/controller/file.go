package controller

import (
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/watch"
)

// policyFile holds the last good version of the policy file.
type policyFile struct {
	path       string
	log        *slog.Logger
	hasSignals bool
	current    atomic.Pointer[followedFile]
}

// followedFile has its own snapshot, so that a watcher being replaced cannot undo its successor's work.
type followedFile struct {
	*watch.Watcher
	latest atomic.Pointer[watch.Snapshot]
}

// load reads the file whether or not it seems to have changed, and follows it from there.
func (f *policyFile) load() error {
	next := new(followedFile)
	var err error
	next.Watcher, err = watch.File(f.path, f.log, func(s *watch.Snapshot) {
		next.latest.Store(s)
		f.announce(s)
	})
	if err != nil {
		return err
	}
	if old := f.current.Swap(next); old != nil {
		old.Close()
	}
	return nil
}

func (f *policyFile) announce(s *watch.Snapshot) {
	f.log.Info("loaded the policy file", "file", f.path, "policies", len(s.Settings))
	for name, start := range s.Settings {
		if !f.hasSignals && len(start.Policy.Signals()) > 0 {
			f.log.Warn("the policy has objectives but its limit cannot adapt: "+noSource, "policy", name)
		}
	}
}

// starts gives each policy's starting setting, by name. Nothing in it may be changed.
func (f *policyFile) starts() map[string]*policy.Setting {
	return f.current.Load().latest.Load().Settings
}

// inForce is false while the file on disk is one that was refused.
func (f *policyFile) inForce() bool {
	const severalPolls = 2 * time.Second
	return time.Since(f.current.Load().LastContact()) < severalPolls
}

func (f *policyFile) close() { f.current.Load().Close() }
