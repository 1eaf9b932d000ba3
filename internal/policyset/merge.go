package policyset

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/flyball/flyball/internal/caps"
	"github.com/flyball/flyball/policy"
)

// Owned is a policy and the name of its file, if that is known.
type Owned struct {
	File   string
	Policy *policy.Policy
}

// Set is the policies to put in force, in the order of their files, and the files that were refused.
type Set struct {
	Policies []Owned
	Refused  []Refusal
}

// Refusal says why a file, or a folder, is not in force as it stands.
type Refusal struct {
	File string
	Err  error
	// Summary quotes nothing from the file, whose keys may be secrets.
	Summary string
}

// Err joins the refusals' errors.
func (s Set) Err() error {
	errs := make([]error, len(s.Refused))
	for i, r := range s.Refused {
		errs[i] = r.Err
	}
	return errors.Join(errs...)
}

// Merge puts in force each file that has no mistake. Any other keeps what it had before.
func Merge(files []File, before []Owned) Set {
	m := newMerger(files, before)
	// A file that falls back may take back a name, so start again after each.
	for refused := true; refused; {
		refused = m.refuseClash() || m.refuseExcess()
	}
	m.keepMoving(before)
	var set Set
	for _, v := range m.versions {
		set.Policies = append(set.Policies, v.policies...)
		// An empty folder is a mistake only if it would take policies away.
		if v.refusal != nil && (len(v.policies) > 0 || !errors.Is(v.Err, errNoFiles)) {
			set.Refused = append(set.Refused, *v.refusal)
		}
	}
	return set
}

type merger struct {
	versions []*version
	// owners says, by policy name, where the policy in force came from.
	owners map[string]*version
}

// version is what one file adds to the set.
type version struct {
	*File
	policies, before []Owned
	refusal          *Refusal
}

func (v *version) refuse(err error, summary string) {
	v.policies, v.refusal = v.before, &Refusal{v.Name, err, summary}
}

func (v *version) gone() bool {
	return errors.Is(v.Err, fs.ErrNotExist) || errors.Is(v.Err, errNoFiles)
}

func newMerger(files []File, before []Owned) *merger {
	m := &merger{owners: map[string]*version{}}
	byName, written := map[string]*version{}, map[string]bool{}
	for i := range files {
		v := &version{File: &files[i]}
		for j := range v.Policies {
			v.policies, written[v.Policies[j].Name] = append(v.policies, Owned{v.Name, &v.Policies[j]}), true
		}
		m.versions, byName[v.Name] = append(m.versions, v), v
	}
	for _, o := range before {
		// A folder that cannot be read answers for all that was in it.
		name := o.File
		for byName[name] == nil && name != path.Dir(name) {
			name = path.Dir(name)
		}
		if v := byName[name]; v != nil && (!v.gone() || !written[o.Policy.Name]) {
			v.before, m.owners[o.Policy.Name] = append(v.before, o), v
		}
	}
	for _, v := range m.versions {
		if v.gone() {
			v.refuse(v.Err, "it is missing or empty")
		} else if v.Err != nil {
			v.refuse(v.Err, "it has a mistake")
		}
	}
	return m
}

// refuseClash finds a name that is in two files, and refuses the one that it is new to or, failing that, the later.
func (m *merger) refuseClash() bool {
	holders := map[string]*version{}
	for _, v := range m.versions {
		for _, o := range v.policies {
			name := o.Policy.Name
			winner, loser := holders[name], v
			if winner == nil {
				holders[name] = v
				continue
			}
			if m.owners[name] == loser {
				winner, loser = loser, winner
			}
			const clash = "the policy %q is also in %s"
			loser.refuse(fmt.Errorf("%s: "+clash, loser.Path, name, winner.Path), fmt.Sprintf(clash, name, winner.Name))
			return true
		}
	}
	return false
}

// refuseExcess refuses the file that has grown most, if there are too many policies.
func (m *merger) refuseExcess() bool {
	total := 0
	for _, v := range m.versions {
		total += len(v.policies)
	}
	if total <= caps.Policies {
		return false
	}
	growth := func(v *version) int { return len(v.policies) - len(v.before) }
	v := slices.MaxFunc(m.versions, func(a, b *version) int { return growth(a) - growth(b) })
	grew := growth(v) > 0
	if grew {
		summary := fmt.Sprintf("with it there would be %d policies; the most is %d", total, caps.Policies)
		v.refuse(fmt.Errorf("%s: %s", v.Path, summary), summary)
	}
	return grew
}

// keepMoving keeps a policy that has left its file for one that was refused.
func (m *merger) keepMoving(before []Owned) {
	left := make(map[string]*policy.Policy, len(before))
	for _, o := range before {
		left[o.Policy.Name] = o.Policy
	}
	room := caps.Policies
	for _, v := range m.versions {
		for _, o := range v.policies {
			delete(left, o.Policy.Name)
			room--
		}
	}
	for _, v := range m.versions {
		names := slices.Clone(v.mentions)
		for i := range v.Policies {
			names = append(names, v.Policies[i].Name)
		}
		for _, name := range names {
			if left[name] != nil && room > 0 {
				v.policies = append(v.policies, Owned{v.Name, left[name]})
				delete(left, name)
				room--
			}
		}
	}
}
