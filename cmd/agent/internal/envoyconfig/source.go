package envoyconfig

import (
	"fmt"

	"github.com/flyball/flyball/internal/strictyaml"
	"github.com/flyball/flyball/watch"
)

const maxSourceBytes = 4 * strictyaml.MaxBytes

// Source is a file, or a folder of them.
type Source struct {
	Path string
	// Merge lets several files have the same domain.
	Merge bool
}

// Load reads the files.
func (s *Source) Load() (*Config, error) {
	paths, err := watch.Files(s.Path)
	if err != nil {
		return nil, err
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("%s: the folder has no files", s.Path)
	}
	var files []file
	var size int
	for _, path := range paths {
		data, err := strictyaml.ReadFile(path)
		if err != nil {
			return nil, err
		}
		size += len(data)
		if size > maxSourceBytes {
			return nil, fmt.Errorf("%s: the files are larger than %d MiB together", s.Path, maxSourceBytes>>20)
		}
		files = append(files, file{path, data})
	}
	return build(files, s.Merge)
}
