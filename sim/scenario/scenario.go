// Package scenario reads scenario files: a service, its load, a policy, and what a run must achieve.
// docs/simulator.md describes each field.
package scenario

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/flyball/flyball/internal/strictyaml"
	"github.com/flyball/flyball/sim"
)

// Version is that of the file format.
const Version = 1

// File is a scenario file. Load may be empty, for a trace to supply, and so may Policy.
type File struct {
	sim.Scenario
	Assert Assertions
}

// Load reads the scenario file at path.
func Load(path string) (*File, error) {
	data, err := strictyaml.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse reads a scenario. Errors call it name, which also names a scenario that does not name itself.
func Parse(name string, data []byte) (*File, error) {
	var d document
	if err := strictyaml.Decode(name, data, &d); err != nil {
		return nil, err
	}
	f := &File{Scenario: d.scenario(), Assert: d.Assert}
	f.Name = cmp.Or(f.Name, strings.TrimSuffix(filepath.Base(name), filepath.Ext(name)))
	check := f.Scenario
	if len(check.Load) == 0 {
		check.Load = []sim.Phase{{For: max(0, f.ScoreFrom) + time.Second}}
	}
	if err := check.Validate(); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return f, nil
}
