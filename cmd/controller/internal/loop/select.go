package loop

import (
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/flyball/flyball/internal/strictyaml"
)

// Files names, in order, the files that have a policy in force or were refused.
func (s *Status) Files() []string {
	names := slices.Collect(maps.Keys(s.RefusedFiles))
	for i := range s.Policies {
		if file := s.Policies[i].File; file != "" {
			names = append(names, file)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// FindFile gives the one of files, or the folder of some, that a path is or ends in.
func FindFile(files []string, name string) (string, error) {
	for rest, more := path.Clean(filepath.ToSlash(name)), true; more; _, rest, more = strings.Cut(rest, "/") {
		if slices.ContainsFunc(files, func(file string) bool { return within(file, rest) }) {
			return rest, nil
		}
	}
	return "", fmt.Errorf("no policy is from the file %s: %s", strictyaml.Quote(name), strictyaml.Suggest(name, files...))
}

func within(file, fileOrFolder string) bool { return strings.HasPrefix(file+"/", fileOrFolder+"/") }

// OfFile keeps only the policies and refusals of the file or folder that FindFile gives.
func (s *Status) OfFile(name string) (Status, error) {
	wanted, err := FindFile(s.Files(), name)
	if err != nil {
		return Status{}, err
	}
	chosen := func(file string) bool { return within(file, wanted) }
	part := *s
	part.Policies = slices.DeleteFunc(slices.Clone(s.Policies), func(p PolicyStatus) bool { return !chosen(p.File) })
	part.RefusedFiles = maps.Clone(s.RefusedFiles)
	maps.DeleteFunc(part.RefusedFiles, func(file, _ string) bool { return !chosen(file) })
	part.FileRefused = len(part.RefusedFiles) > 0
	return part, nil
}
