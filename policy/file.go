package policy

import (
	"github.com/flyball/flyball/internal/caps"
	"github.com/flyball/flyball/internal/strictyaml"
)

// fileVersion is the latest format of the policy file, and that of one which states none.
const fileVersion = 1

// LoadFile reads a policy file. See Parse.
func LoadFile(path string) ([]Policy, error) {
	data, err := strictyaml.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse reads the YAML of a policy file. If anything is wrong it returns no policies, and an error
// with a line "name:line: field: what is wrong" for each mistake.
func Parse(name string, data []byte) ([]Policy, error) {
	f := file{Version: fileVersion}
	if err := strictyaml.Decode(name, data, &f); err != nil {
		return nil, err
	}
	return f.Policies, nil
}

type file struct {
	Version  int  `json:"version"`
	Policies List `json:"policies" strict:"required"`
}

func (f *file) Validate() error {
	var problems strictyaml.Problems
	problems.Nest("version", strictyaml.CheckVersion(f.Version, fileVersion))
	return problems.Err()
}

// List is the policies of one file.
type List []Policy

// Validate checks each policy, and that no two have the same name.
func (l List) Validate() error {
	var problems strictyaml.Problems
	if len(l) > caps.Policies {
		problems.Add("", "has %d policies; the most is %d", len(l), caps.Policies)
		return problems
	}
	names := firstUses{}
	for i := range l {
		item := strictyaml.Index("", i)
		problems.Nest(item, l[i].Validate())
		if first, repeated := names.note(l[i].Name, i); repeated {
			problems.Add(item+".name", "%s is already the name of policies[%d]", strictyaml.Quote(l[i].Name), first)
		}
	}
	return problems.Err()
}

// firstUses finds repeats in a list.
type firstUses map[string]int

// note records a name, and gives the index of its first use if this is a repeat.
func (f firstUses) note(name string, index int) (first int, repeated bool) {
	first, repeated = f[name]
	if !repeated && name != "" {
		f[name] = index
	}
	return first, repeated
}
