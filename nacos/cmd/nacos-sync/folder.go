package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
)

// folder has the path of each config's file, by data id.
type folder map[string]string

// openFolder gives every config a file at once. An empty one keeps the policies that the controller
// has of it, which would be removed if it were absent while the others were there.
func openFolder(dir string, dataIDs []string) (folder, error) {
	paths, owners := folder{}, map[string]string{}
	for _, id := range dataIDs {
		if id != filepath.Base(id) || strings.HasPrefix(id, ".") {
			return nil, fmt.Errorf("the data id %q cannot be the name of a policy file", id)
		}
		path := filepath.Join(dir, id)
		if extension := filepath.Ext(id); extension != ".yaml" && extension != ".yml" {
			path += ".yaml"
		}
		if other, taken := owners[path]; taken {
			return nil, fmt.Errorf("the data ids %q and %q would both be %s", other, id, path)
		}
		paths[id], owners[path] = path, id
	}
	err := os.MkdirAll(dir, 0o750)
	for _, path := range paths {
		if _, absent := os.Stat(path); err == nil && errors.Is(absent, fs.ErrNotExist) {
			err = replace(path, nil)
		}
	}
	return paths, err
}

// write passes on even a config with a mistake, so that the controller reports it as it would any other.
func (f folder) write(texts map[string][]byte) error {
	for id, text := range texts {
		if old, err := os.ReadFile(f[id]); err == nil && bytes.Equal(old, text) {
			continue
		}
		if err := replace(f[id], text); err != nil {
			return err
		}
		slog.Info("wrote a policy file", "file", f[id], "bytes", len(text))
	}
	return nil
}

// replace never shows a reader part of the text.
func replace(path string, text []byte) error {
	if err := os.WriteFile(path+".tmp", text, 0o640); err != nil {
		return err
	}
	return os.Rename(path+".tmp", path)
}
