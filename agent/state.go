package agent

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/flyball/flyball/internal/wire"
)

// saveEvery spares the disk: an adaptive setting can change on every tick.
const saveEvery = 5 * time.Second

// restore loads the state file. A bad one must not stop a service from starting.
func (a *Agent) restore(path string) {
	saved, err := readState(path)
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	if err != nil {
		a.badValues.Add(1)
		a.log.Error("refused the state file", "file", path, "err", err)
		return
	}
	a.update(func(s *sources) { s.saved = saved })
}

func readState(path string) (view, error) {
	f, err := os.Open(path)
	if err != nil {
		return view{}, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, wire.MaxStateBytes+1))
	if err != nil {
		return view{}, err
	}
	state, err := wire.Decode[wire.State](data)
	return view{state.Settings, state.Overrides}, err
}

func (a *Agent) saveLoop(ctx context.Context, path string) {
	failing := false
	save := func() {
		a.mu.Lock()
		v := a.sources.published()
		a.mu.Unlock()
		data, err := wire.Encode(wire.State{Settings: v.settings, Overrides: v.overrides})
		if err == nil {
			err = replaceFile(path, data)
			if err != nil {
				a.saveDue.raise() // the disk may recover long before the settings next change
			}
		}
		switch {
		case err != nil && !failing:
			a.log.Error("cannot save the settings", "file", path, "err", err)
		case err == nil && failing:
			a.log.Info("saved the settings again", "file", path)
		}
		failing = err != nil
	}
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-a.saveDue:
			save()
			select {
			case <-ctx.Done():
			case <-time.After(saveEvery):
			}
		}
	}
	if len(a.saveDue) > 0 {
		save()
	}
}

// replaceFile leaves the old contents or the new, whenever the machine stops. Only the owner can
// read the file, since the keys in a policy's exceptions may be secrets.
func replaceFile(path string, data []byte) error {
	temp, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(data)
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}
