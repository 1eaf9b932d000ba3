package policy

import (
	"fmt"
	"strings"

	"github.com/flyball/flyball/internal/strictyaml"
)

// Source says where a key, tenant or priority comes from. The zero value is none.
type Source struct {
	Kind SourceKind
	// Name is the header or query parameter.
	Name string
}

// SourceKind is the part of a request that a Source reads.
type SourceKind string

// The kinds of Source.
const (
	FromIP     SourceKind = "ip"
	FromPath   SourceKind = "path"
	FromHeader SourceKind = "header"
	FromQuery  SourceKind = "query"
	FromBearer SourceKind = "bearer" // the token in the Authorization header
	FromCaller SourceKind = "caller" // only the service's own code supplies it
)

// IsZero reports whether no source was given.
func (s Source) IsZero() bool { return s.Kind == "" }

// String writes the source as a policy file does, such as ip or header:X-Api-Key.
func (s Source) String() string {
	if s.Name == "" {
		return string(s.Kind)
	}
	return string(s.Kind) + ":" + s.Name
}

// MarshalText implements encoding.TextMarshaler.
func (s Source) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Source) UnmarshalText(text []byte) error {
	kind, name := cutKind(text)
	*s = Source{SourceKind(kind), name}
	return s.validate()
}

// cutKind reads kind or kind:NAME.
func cutKind(text []byte) (kind, name string) {
	kind, name, _ = strings.Cut(string(text), ":")
	return strings.ToLower(strings.TrimSpace(kind)), strings.TrimSpace(name)
}

func (s Source) validate() error {
	const longestName = 128
	switch s.Kind {
	case FromIP, FromPath, FromBearer, FromCaller:
		if s.Name != "" {
			return fmt.Errorf("%s takes no name; write it alone", s.Kind)
		}
	case FromHeader, FromQuery:
		punctuation := "!#$%&'*+-.^_`|~" // what RFC 9110 allows in a header's name
		if s.Kind == FromQuery {
			punctuation += "[]:@"
		}
		if s.Name == "" {
			return fmt.Errorf("%s needs a name; write %[1]s:NAME", s.Kind)
		}
		if len(s.Name) > longestName || !madeOf(s.Name, punctuation) {
			return fmt.Errorf("%s is not a valid %s name", strictyaml.Quote(s.Name), s.Kind)
		}
	default:
		return fmt.Errorf("unknown source %s; %s", strictyaml.Quote(string(s.Kind)),
			strictyaml.Suggest(s.Kind, FromIP, FromPath, FromHeader, FromQuery, FromBearer, FromCaller))
	}
	return nil
}

// madeOf reports whether text has only ASCII letters, digits and the given punctuation.
func madeOf(text, punctuation string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(punctuation, r)
	})
}
