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

// formatVersion is the only version of the file format so far.
const formatVersion = 1

// File is a scenario file. Load may be empty, for a trace to supply, and so may Policy.
type File struct {
	sim.Scenario
	assert assertions
}

// Load reads the scenario file at path.
func Load(path string) (*File, error) {
	data, err := strictyaml.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return parse(path, data)
}

// parse reads a scenario. Errors call it name, which also names a scenario that does not name itself.
func parse(name string, data []byte) (*File, error) {
	var d document
	if err := strictyaml.Decode(name, data, &d); err != nil {
		return nil, err
	}
	f := &File{Scenario: d.scenario(), assert: d.Assert}
	f.Name = cmp.Or(f.Name, strings.TrimSuffix(filepath.Base(name), filepath.Ext(name)))
	// A trace may supply the load later, so the rest is checked with a stand-in.
	check := f.Scenario
	if len(check.Load) == 0 {
		check.Load = []sim.Phase{{For: max(0, f.ScoreFrom) + time.Second}}
	}
	if err := check.Validate(); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return f, nil
}
