package agent

import (
	"errors"

	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/watch"
)

// Source has policy files that are not on disk, such as those that package nacos follows. It serves one Agent.
type Source interface {
	// Files returns the latest text of each, by name. It does no I/O.
	Files() map[string][]byte
	// Changed receives a value after Files has changed.
	Changed() <-chan struct{}
}

func (a *Agent) followFiles(cfg *Config) (err error) {
	paths := cfg.Files
	if cfg.File != "" {
		paths = append([]string{cfg.File}, paths...)
	}
	deliver := func(snapshot *wire.Snapshot) { a.update(func(s *sources) { s.file = snapshot.Settings }) }
	switch {
	case cfg.Source != nil && len(paths) > 0:
		return errors.New("set Source or File, not both")
	case cfg.Source != nil:
		a.fileWatcher = watch.Texts(cfg.Source.Files, cfg.Source.Changed(), a.log, deliver)
	case len(paths) > 0:
		a.fileWatcher, err = watch.Policies(paths, a.log, deliver)
	}
	if a.fileWatcher != nil {
		a.stops = append(a.stops, a.fileWatcher.Close)
	}
	return err
}
