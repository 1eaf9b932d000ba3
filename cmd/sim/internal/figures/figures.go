// Package figures turns the JSON of `sim suite` or `sim streams` into the tables of
// docs/comparison.md. `make suite` and `make streams` run it through generate.go.
package figures

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/flyball/flyball/internal/doctable"
)

// Write replaces the tables that the page has under the command's name.
func Write(page, command string, report io.Reader) (err error) {
	var tables string
	switch command {
	case "suite":
		tables, err = render(report, suiteTables)
	case "streams":
		tables, err = render(report, streamsTable)
	default:
		return fmt.Errorf("no tables for %q", command)
	}
	if err != nil {
		return fmt.Errorf("the output of sim %s: %w", command, err)
	}
	return doctable.Write(page, map[string]string{command: tables})
}

func render[Report any](in io.Reader, tables func(*Report) string) (string, error) {
	var report Report
	decoder := json.NewDecoder(in)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&report); err != nil {
		return "", err
	}
	return tables(&report), nil
}
