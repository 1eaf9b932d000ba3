package filetree

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxVisits counts folders too, which also ends a loop of symlinks.
const maxVisits = 1000

// Entry is a file, or a file or folder that could not be looked at.
type Entry struct {
	Path string
	Info os.FileInfo // nil if there is an Err
	Err  error
}

// List gives root itself or, for a folder, the files under it that have one of the extensions, or all
// if none is given. It follows symlinks, and skips names that start with a dot, since a ConfigMap
// keeps its copies there, and editors their locks.
func List(root string, extensions ...string) []Entry {
	w := walker{extensions: extensions}
	w.walk(root, true)
	if w.visits > maxVisits {
		return []Entry{{Path: root, Err: fmt.Errorf("%s: there are more than %d files and folders", root, maxVisits)}}
	}
	return w.entries
}

type walker struct {
	extensions []string
	entries    []Entry
	visits     int
}

func (w *walker) walk(path string, wanted bool) {
	w.visits++
	if w.visits > maxVisits {
		return
	}
	info, err := os.Stat(path)
	switch {
	case err == nil && info.IsDir():
		w.walkFolder(path)
	case !wanted:
	case err == nil && !info.Mode().IsRegular():
		w.entries = append(w.entries, Entry{Path: path, Err: fmt.Errorf("%s: neither a file nor a folder", path)})
	default:
		w.entries = append(w.entries, Entry{path, info, err})
	}
}

func (w *walker) walkFolder(path string) {
	children, err := os.ReadDir(path)
	if err != nil {
		w.entries = append(w.entries, Entry{Path: path, Err: err})
		return
	}
	for _, child := range children {
		if name := child.Name(); !strings.HasPrefix(name, ".") {
			w.walk(filepath.Join(path, name), len(w.extensions) == 0 || slices.Contains(w.extensions, filepath.Ext(name)))
		}
	}
}

// Same reports whether nothing seems to have changed between two listings.
func Same(before, after []Entry) bool {
	return slices.EqualFunc(before, after, func(a, b Entry) bool {
		if a.Path != b.Path || a.Err != nil || b.Err != nil {
			return a.Path == b.Path && a.Err != nil && b.Err != nil
		}
		return os.SameFile(a.Info, b.Info) && a.Info.ModTime().Equal(b.Info.ModTime()) && a.Info.Size() == b.Info.Size() && a.Info.Mode() == b.Info.Mode()
	})
}
