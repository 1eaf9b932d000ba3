package policyset

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/flyball/flyball/internal/filetree"
	"github.com/flyball/flyball/internal/strictyaml"
	"github.com/flyball/flyball/policy"
)

var errNoFiles = errors.New("the folder has no .yaml or .yml file")

// File is one version of a policy file, or of a folder that gave none.
type File struct {
	// Name is the same wherever the files are mounted. Path is for messages.
	Name, Path string
	Policies   []policy.Policy
	Err        error
	// mentions are what look like names in a file that has a mistake.
	mentions []string
}

// nameField finds names in text that need not be YAML.
var nameField = regexp.MustCompile(`\bname["']?\s*:\s*["']?([\w.-]+)`)

// Parse reads the text of one file.
func Parse(name, path string, data []byte) File {
	f := File{Name: name, Path: path}
	f.Policies, f.Err = policy.Parse(path, data)
	if f.Err != nil {
		for _, match := range nameField.FindAllSubmatch(data, -1) {
			f.mentions = append(f.mentions, string(match[1]))
		}
	}
	return f
}

// Paths are policy files and folders of them.
type Paths struct {
	given []string
	// root is the deepest folder that holds them all. A file's name is its path from there.
	root string
	// Lone means that there is one path, and it is not a folder.
	Lone bool
}

// Open fails if a path does not exist.
func Open(paths ...string) (*Paths, error) {
	p := &Paths{given: paths}
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		folder, err := filepath.Abs(path)
		if err != nil {
			return nil, err
		}
		if !info.IsDir() {
			folder, p.Lone = filepath.Dir(folder), len(paths) == 1
		}
		if p.root == "" {
			p.root = folder
		}
		for !filepath.IsLocal(p.name(folder)) && p.root != filepath.Dir(p.root) {
			p.root = filepath.Dir(p.root)
		}
	}
	return p, nil
}

func (p *Paths) name(path string) string {
	absolute, _ := filepath.Abs(path) // which Open has shown to work
	relative, err := filepath.Rel(p.root, absolute)
	if err != nil {
		return absolute // it is on another volume
	}
	return filepath.ToSlash(relative)
}

// List says how the files stand, without reading them.
func (p *Paths) List() (all []filetree.Entry) {
	for _, path := range p.given {
		entries := filetree.List(path, ".yaml", ".yml")
		if len(entries) == 0 {
			entries = []filetree.Entry{{Path: path, Err: fmt.Errorf("%s: %w", path, errNoFiles)}}
		}
		all = append(all, entries...)
	}
	return all
}

// Read reads each file once, even if it is named twice.
func (p *Paths) Read() (files []File) {
	seen := map[string]bool{}
	for _, entry := range p.List() {
		if name := p.name(entry.Path); !seen[name] {
			seen[name], files = true, append(files, read(name, entry))
		}
	}
	return files
}

func read(name string, entry filetree.Entry) File {
	if entry.Err != nil {
		return File{Name: name, Path: entry.Path, Err: entry.Err}
	}
	data, err := strictyaml.ReadFile(entry.Path)
	if err != nil {
		return File{Name: name, Path: entry.Path, Err: err}
	}
	return Parse(name, entry.Path, data)
}

// Load reads files and folders once. It gives the policies of the good files, and the mistakes of the rest.
func Load(paths ...string) ([]policy.Policy, error) {
	p, err := Open(paths...)
	if err != nil {
		return nil, err
	}
	files := p.Read()
	if len(files) == 1 {
		return files[0].Policies, files[0].Err
	}
	set := Merge(files, nil)
	policies := make([]policy.Policy, len(set.Policies))
	for i, o := range set.Policies {
		policies[i] = *o.Policy
	}
	return policies, set.Err()
}
