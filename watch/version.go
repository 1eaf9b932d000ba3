package watch

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxFiles counts folders too, which also ends a loop of symlinks.
const maxFiles = 1000

// Files lists the files that Path looks at: path itself or, for a folder, all under it. It follows
// symlinks, and skips names that start with a dot, since a ConfigMap keeps its copies there.
func Files(path string) ([]string, error) {
	v := look(path)
	if v.err != nil {
		return nil, v.err
	}
	paths := make([]string, len(v.files))
	for i, f := range v.files {
		paths[i] = f.path
	}
	return paths, nil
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
