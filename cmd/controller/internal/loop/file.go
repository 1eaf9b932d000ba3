package loop

import (
	"log/slog"
	"strings"
	"sync/atomic"

	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/watch"
)

// policyFile holds the last good version of each policy file.
type policyFile struct {
	*watch.PolicyWatcher
	latest atomic.Pointer[wire.Snapshot]
	// standIn has the published settings while this controller leads but may not publish its own.
	standIn atomic.Pointer[map[string]*wire.Setting]
}

func followFile(paths []string, hasSignals bool, log *slog.Logger) (f *policyFile, err error) {
	f = new(policyFile)
	f.PolicyWatcher, err = watch.Policies(paths, log, func(s *wire.Snapshot) {
		f.latest.Store(s)
		log.Info("loaded the policy file", "file", strings.Join(paths, ", "), "policies", len(s.Settings))
		for name, start := range s.Settings {
			if !hasSignals && len(start.Policy.Signals()) > 0 {
				log.Warn("the policy has objectives but its limit cannot adapt: "+noSource, "policy", name)
			}
		}
	})
	return f, err
}

// starts gives the policies to control, by name. Nothing in it may be changed.
func (f *policyFile) starts() map[string]*wire.Setting {
	if published := f.standIn.Load(); published != nil {
		return *published
	}
	return f.latest.Load().Settings
}
