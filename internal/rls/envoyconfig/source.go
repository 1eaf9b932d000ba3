package envoyconfig

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/flyball/flyball/internal/strictyaml"
)

const (
	maxFiles       = 1000 // folders count too, which also ends a loop of symlinks
	maxSourceBytes = 4 * strictyaml.MaxBytes
)

// Source is a file, or a folder of them. It is not safe for concurrent use.
type Source struct {
	Path string
	// Merge lets several files have the same domain.
	Merge bool

	// seen is the version at the last look, and read the last one loaded or refused.
	seen, read version
}

// Load reads the files now.
func (s *Source) Load() (*Config, error) {
	s.seen = look(s.Path)
	s.read = s.seen
	return s.load()
}

// Poll is Load if the files have changed, and have been at rest since the last call. Otherwise it
// returns neither a Config nor an error. Polling sees through a ConfigMap's swapped symlink.
func (s *Source) Poll() (*Config, error) {
	previous := s.seen
	if s.seen = look(s.Path); !s.seen.same(previous) || s.seen.same(s.read) {
		return nil, nil
	}
	c, err := s.load()
	if !s.seen.same(look(s.Path)) {
		return nil, nil // what was read may be part old and part new
	}
	s.read = s.seen
	return c, err
}

func (s *Source) load() (*Config, error) {
	if s.seen.err != nil {
		return nil, s.seen.err
	}
	var files []File
	var size int
	for _, f := range s.seen.files {
		data, err := strictyaml.ReadFile(f.path)
		if err != nil {
			return nil, err
		}
		if size += len(data); size > maxSourceBytes {
			return nil, fmt.Errorf("%s: the files are larger than %d MiB together", s.Path, maxSourceBytes>>20)
		}
		files = append(files, File{f.path, data})
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%s: the folder has no files", s.Path)
	}
	return Parse(files, s.Merge)
}

// version is how the files stood at one look.
type version struct {
	files   []found
	visited int
	err     error
}

type found struct {
	path string
	os.FileInfo
}

func look(path string) (v version) {
	v.err = v.walk(path)
	return v
}

// walk follows symlinks, and skips names that start with a dot: a ConfigMap keeps its copies there.
func (v *version) walk(path string) error {
	if v.visited++; v.visited > maxFiles {
		return fmt.Errorf("%s: there are more than %d files and folders", path, maxFiles)
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case info.Mode().IsRegular():
		v.files = append(v.files, found{path, info})
		return nil
	case !info.IsDir():
		return fmt.Errorf("%s: neither a file nor a folder", path)
	}
	entries, err := os.ReadDir(path)
	for i := 0; err == nil && i < len(entries); i++ {
		if name := entries[i].Name(); !strings.HasPrefix(name, ".") {
			err = v.walk(filepath.Join(path, name))
		}
	}
	return err
}

func (v version) same(other version) bool {
	return (v.err == nil) == (other.err == nil) && slices.EqualFunc(v.files, other.files, func(a, b found) bool {
		return a.path == b.path && os.SameFile(a.FileInfo, b.FileInfo) && a.ModTime().Equal(b.ModTime()) && a.Size() == b.Size() && a.Mode() == b.Mode()
	})
}
