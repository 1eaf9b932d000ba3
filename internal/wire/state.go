package wire

import (
	"encoding/json"
	"fmt"
)

// MaxStateBytes is the largest State, and so the most that need be read of a state file.
const MaxStateBytes = 64 << 20

// State is an agent's state file: what etcd last told it, for a start while etcd is down.
type State struct {
	Settings  map[string]*Setting
	Overrides Overrides
}

// storedState holds each record as etcd does, with a version of its own.
type storedState struct {
	Settings  []json.RawMessage          `json:"settings"`
	Overrides map[string]json.RawMessage `json:"overrides"`
}

func (State) format() format {
	return format{name: "state", newest: 1, lenient: true, maxBytes: MaxStateBytes}
}

// MarshalJSON is for Encode.
func (s State) MarshalJSON() ([]byte, error) {
	stored := storedState{Overrides: map[string]json.RawMessage{}}
	for _, setting := range s.Settings {
		record, err := Encode(setting)
		if err != nil {
			return nil, err
		}
		stored.Settings = append(stored.Settings, record)
	}
	for slot, override := range s.Overrides {
		record, err := Encode(override)
		if err != nil {
			return nil, err
		}
		stored.Overrides[slot] = record
	}
	return json.Marshal(stored)
}

// UnmarshalJSON is for Decode.
func (s *State) UnmarshalJSON(data []byte) error {
	var stored storedState
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	*s = State{map[string]*Setting{}, Overrides{}}
	for i, record := range stored.Settings {
		setting, err := Decode[Setting](record)
		if err != nil {
			return fmt.Errorf("settings[%d]: %w", i, err)
		}
		s.Settings[setting.Policy.Name] = &setting
	}
	for slot, record := range stored.Overrides {
		override, err := Decode[Override](record)
		if err != nil {
			return fmt.Errorf("overrides[%q]: %w", slot, err)
		}
		s.Overrides[slot] = &override
	}
	return nil
}
