package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
)

const (
	// saveEvery spares the disk: an adaptive setting can change on every tick.
	saveEvery     = 5 * time.Second
	maxStateBytes = 64 << 20
)

var errStateTooLarge = fmt.Errorf("the state is larger than %d MiB", maxStateBytes>>20)

// state is the state file. Its records are as etcd stores them.
type state struct {
	Version   int                        `json:"version"`
	Settings  []json.RawMessage          `json:"settings"`
	Overrides map[string]json.RawMessage `json:"overrides"`
}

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
	data, err := io.ReadAll(io.LimitReader(f, maxStateBytes+1))
	if err != nil {
		return view{}, err
	}
	return decodeState(data)
}

func (a *Agent) saveLoop(ctx context.Context, path string) {
	failing := false
	save := func() {
		a.mu.Lock()
		v := a.sources.published()
		a.mu.Unlock()
		data, err := encodeState(v)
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

func encodeState(v view) ([]byte, error) {
	s := state{Version: policy.Version, Overrides: map[string]json.RawMessage{}}
	for _, setting := range v.settings {
		record, err := wire.Encode(setting)
		if err != nil {
			return nil, err
		}
		s.Settings = append(s.Settings, record)
	}
	for name, override := range v.overrides {
		record, err := wire.Encode(override)
		if err != nil {
			return nil, err
		}
		s.Overrides[name] = record
	}
	data, err := json.Marshal(s)
	if len(data) > maxStateBytes {
		return nil, errStateTooLarge
	}
	return data, err
}

func decodeState(data []byte) (view, error) {
	if len(data) > maxStateBytes {
		return view{}, errStateTooLarge
	}
	var s state
	if err := json.Unmarshal(data, &s); err != nil {
		return view{}, err
	}
	if s.Version != policy.Version {
		return view{}, fmt.Errorf("it has version %d, and this release reads version %d", s.Version, policy.Version)
	}
	v := view{settings{}, map[string]*wire.Override{}}
	for i, record := range s.Settings {
		setting, err := wire.Decode[wire.Setting](record)
		if err != nil {
			return view{}, fmt.Errorf("settings[%d]: %w", i, err)
		}
		v.settings[setting.Policy.Name] = &setting
	}
	for name, record := range s.Overrides {
		override, err := wire.Decode[wire.Override](record)
		if err != nil {
			return view{}, fmt.Errorf("overrides[%q]: %w", name, err)
		}
		v.overrides[name] = &override
	}
	return v, nil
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
