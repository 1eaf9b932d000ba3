// Package bare parses files and does nothing with them, as a baseline for flyball's readers.
package bare

import (
	"encoding/csv"
	"errors"
	"io"
	"time"

	"go.yaml.in/yaml/v3"
)

// YAML reads one document into a tree.
func YAML(r io.Reader) error { return yaml.NewDecoder(r).Decode(new(yaml.Node)) }

// CSV reads a header, and then rows that start with an RFC 3339 time.
func CSV(r io.Reader) error {
	rows := csv.NewReader(r)
	rows.ReuseRecord = true
	_, err := rows.Read()
	for err == nil {
		var cells []string
		if cells, err = rows.Read(); err == nil {
			_, err = time.Parse(time.RFC3339Nano, cells[0])
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
