package wire

import "github.com/flyball/flyball/policy"

// Source says which file a policy is in. With the policy's Setting, it is all that a controller needs
// to keep the policy in force without that file.
type Source struct {
	File string `json:"file"`
	// Scheduled is the policy as written, if it has a schedule, which a Setting leaves out.
	Scheduled *policy.Policy `json:"scheduled,omitzero"`
}

// NewSource describes a policy as it is written in a file.
func NewSource(file string, p *policy.Policy) Source {
	if len(p.Schedule) == 0 {
		return Source{File: file}
	}
	return Source{file, p}
}

func (Source) format() format { return format{name: "source", newest: 1} }

func (s Source) validate() error {
	if s.Scheduled == nil {
		return nil
	}
	return s.Scheduled.Validate()
}

// SameAs compares what would be stored.
func (s Source) SameAs(other Source) bool {
	return s.File == other.File && (s.Scheduled == other.Scheduled || Digest("", s.Scheduled) == Digest("", other.Scheduled))
}

// Refusals are the leader's policy files that are not in force as they stand.
type Refusals struct {
	// Files says why, by name. An older leader names none.
	Files map[string]string `json:"files"`
}

func (Refusals) format() format { return format{name: "refusals", newest: 1, lenient: true} }
